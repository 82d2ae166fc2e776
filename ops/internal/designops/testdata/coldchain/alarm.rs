// A user's test of the gateway, after the pattern of its tests/wiring.rs.
use coldchain_common::*;
use coldchain_runtime::testing::Running;

#[tokio::test]
async fn a_warm_fridge_raises_an_alarm() {
    let program = Running::start(gateway::offline()).await;
    let mut alarms = program.watch::<ExcursionValue>(ExcursionKey::Fridge);
    program.feed(LimitsKey::Fridge, LimitsValue { max_c: 8.0, grace_s: 0 }).await;
    program.feed(DoorKey::Fridge, DoorValue { open: false }).await;
    program.feed(TemperatureKey::Fridge, TemperatureValue { celsius: 7.0, ts_ms: 0 }).await;
    program.feed(TemperatureKey::Fridge, TemperatureValue { celsius: 9.0, ts_ms: 0 }).await;
    assert_eq!(alarms.next().await.peak_c, 9.0);
    program.finish().await;
}
