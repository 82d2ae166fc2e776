// This program's tasks. The file is yours: aimpipe only appends stubs for new tasks.
// main.rs calls each function by name, once for every key that it is wired to.
// crate::serving::key() tells a function which key that is; serving.rs has more.

#[allow(unused_imports)]
use tank_common::*;

pub async fn gauge(ctx: aimdb_core::RuntimeContext, producer: aimdb_core::Producer<LevelValue>) {
    loop {
        let name = serde_json::json!(crate::serving::key()).to_string();
        producer.produce(LevelValue { name });
        ctx.time().sleep_millis(100).await;
    }
}
