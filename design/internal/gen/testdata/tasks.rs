// A user's tasks for plant.toml.
use aimdb_core::{transform::JoinEventRx, Consumer, Producer, RuntimeContext};
use worked_common::*;

pub async fn sample(_: RuntimeContext, _: Producer<TemperatureValue>) {}

pub fn convert_transform(setpoint: &SetpointValue) -> Option<TargetValue> {
    Some(TargetValue { kelvin: setpoint.celsius + 273.0 })
}

pub fn convert_last_change_transform(setpoint: &SetpointValue) -> Option<LastChangeValue> {
    Some(LastChangeValue { celsius: setpoint.celsius })
}

pub async fn regulate_handler(mut events: JoinEventRx, valve: Producer<ValveValue>) {
    while let Ok(event) = events.recv().await {
        valve.produce(ValveValue { open: event.index() == 1 });
    }
}

pub async fn audit(_: RuntimeContext, _: Consumer<CommandValue>) {}

pub async fn audit_valve(_: RuntimeContext, _: Consumer<ValveValue>) {}
