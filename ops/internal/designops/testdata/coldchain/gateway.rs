// A user's tasks for the gateway of the cold chain.
#[allow(unused_imports)]
use coldchain_common::*;

use aimdb_core::{transform::JoinEventRx, AimDbBuilder, Producer};

/// Raises no alarm until it knows the limit, and that the door is shut.
pub async fn detect_handler(mut events: JoinEventRx, excursion: Producer<ExcursionValue>) {
    let (mut limit, mut shut) = (f32::INFINITY, false);
    while let Ok(event) = events.recv().await {
        if let Some(limits) = event.as_input::<LimitsValue>() {
            limit = limits.max_c;
        }
        if let Some(door) = event.as_input::<DoorValue>() {
            shut = !door.open;
        }
        match event.as_input::<TemperatureValue>() {
            Some(reading) if shut && reading.celsius > limit => excursion.produce(ExcursionValue { active: true, peak_c: reading.celsius }),
            _ => {}
        }
    }
}

/// Adds a key that the design does not have.
pub fn configure_builder(mut builder: AimDbBuilder) -> Result<AimDbBuilder, Box<dyn std::error::Error>> {
    use aimdb_tokio_adapter::TokioRecordRegistrarExt as _;
    builder.configure::<u32>("build", |reg| {
        let announce = |_, build: Producer<u32>| async move { build.produce(7) };
        reg.buffer(aimdb_core::buffer::BufferCfg::SingleLatest).with_remote_access().source(announce);
    });
    Ok(builder)
}
