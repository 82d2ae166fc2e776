//! The application on aimdb-core 1.1, which speaks AimX 1.0.

#[path = "../common/app.rs"]
mod app;
#[path = "../common/records.rs"]
mod records;

use aimdb_core::buffer::BufferReader;
use aimdb_core::RecordRegistrar;
use aimdb_tokio_adapter::TokioAdapter;
use app::{Outcome, Value};
use demo::Flags;

type Builder = aimdb_core::AimDbBuilder<TokioAdapter>;
type Db = aimdb_core::AimDb<TokioAdapter>;
type Producer<T> = aimdb_core::Producer<T, TokioAdapter>;
type Consumer<T> = aimdb_core::Consumer<T, TokioAdapter>;

/// The records that have a value by the ready line. A get of a ring does not wait on AimX 1.0.
const AWAITED: &[&str] = &[
    "sys.status",
    "sensor.temp",
    "sensor.temp_f",
    "fast.ticks",
    "work.jobs",
];

#[tokio::main]
async fn main() -> Outcome {
    let flags = Flags::from_command_line();
    let (Some(path), None, None) = (&flags.socket, &flags.tcp, &flags.serial) else {
        return Err(
            "aimdb-core 1 serves only --socket: use aimdb-app-v2 for --tcp or --serial".into(),
        );
    };
    let config = app::remote_config(&flags).socket_path(path);
    let db = app::builder(&flags)?
        .with_remote_access(config)
        .build()
        .await?;
    app::serve(db, &flags, &[format!("unix://{path}")]).await
}

async fn emit<T: Value>(out: &Producer<T>, value: T) {
    out.produce(value).await.expect("a source has a record");
}

async fn put<T: Value>(db: &Db, key: &str, value: T) -> Outcome {
    Ok(db.produce(key, value).await?)
}

fn subscribe<T: Value>(input: &Consumer<T>) -> Box<dyn BufferReader<T> + Send> {
    input.subscribe().expect("every record has a buffer")
}

/// Signal gauges came with aimdb-core 2, so here the samples go nowhere.
fn gauge<T: Value>(_: &mut RecordRegistrar<T, TokioAdapter>, _name: &str, _unit: &str) -> fn(f64) {
    drop
}
