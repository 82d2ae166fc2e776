// A user's tasks for a node of the cold chain. Its task is called TASK here.
#[allow(unused_imports)]
use coldchain_common::*;

use aimdb_core::{Producer, RuntimeContext};

/// Says once that the door is shut, and then reports the number in a file as the temperature.
pub async fn TASK(ctx: RuntimeContext, temperature: Producer<TemperatureValue>) {
    let door = crate::serving::producer::<DoorValue>().expect("the task has this output");
    door.produce(DoorValue { open: false });
    loop {
        let probe = std::fs::read_to_string(crate::serving::variant()).unwrap_or_default();
        if let Ok(celsius) = probe.parse() {
            temperature.produce(TemperatureValue { celsius, ts_ms: 0 });
        }
        ctx.time().sleep_millis(50).await;
    }
}
