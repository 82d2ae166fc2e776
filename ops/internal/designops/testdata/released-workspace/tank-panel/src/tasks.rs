// This program's tasks. The file is yours: aimpipe only appends stubs for new tasks.
// main.rs calls each function by name, once for every key that it is wired to.
// crate::serving::key() tells a function which key that is; serving.rs has more.

#[allow(unused_imports)]
use tank_common::*;

pub async fn show(ctx: aimdb_core::RuntimeContext, consumer: aimdb_core::Consumer<LevelValue>) {
    let _ = ctx;
    let mut reader = consumer.subscribe();
    loop {
        match reader.recv().await {
            // TODO: act on the value.
            Ok(value) => tracing::info!(key = crate::serving::key(), ?value),
            Err(aimdb_core::DbError::BufferLagged { .. }) => continue,
            Err(_) => break,
        }
    }
}
