// A user's tasks for a station of examples/design-a-mesh.json, which is called STATION here.
use aimdb_core::{transform::JoinEventRx, Producer, RuntimeContext};
use weather_common::*;

use crate::serving;

pub async fn sense_STATION(ctx: RuntimeContext, temperature: Producer<TemperatureValue>) {
    let humidity = serving::producer::<HumidityValue>().expect("the task has this output");
    let celsius = match serving::variant() {
        "alpha" => 21.5,
        "beta" => 2.0,
        _ => 30.0,
    };
    loop {
        temperature.produce(TemperatureValue { celsius });
        humidity.produce(HumidityValue { percent: 80.0 });
        ctx.time().sleep_millis(100).await;
    }
}

pub async fn sense_STATION_humidity(_: RuntimeContext, _: Producer<HumidityValue>) {}

pub async fn dew_STATION_handler(mut events: JoinEventRx, dew: Producer<DewPointValue>) {
    let mut celsius = None;
    while let Ok(event) = events.recv().await {
        if let Some(temperature) = event.as_input::<TemperatureValue>() {
            celsius = Some(temperature.celsius);
        }
        if let (Some(humidity), Some(celsius)) = (event.as_input::<HumidityValue>(), celsius) {
            dew.produce(DewPointValue { celsius: celsius - (100.0 - humidity.percent) / 5.0 });
        }
    }
}
