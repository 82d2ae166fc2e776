//! The application on aimdb-core 2.0, which speaks AimX 3.0.

#[path = "../common/app.rs"]
mod app;
#[path = "../common/records.rs"]
mod records;

use aimdb_core::buffer::Reader;
use aimdb_core::{AimDb as Db, AimDbBuilder as Builder, Consumer, Producer, RecordRegistrar};
use aimdb_serial_connector::SerialServer;
use aimdb_tcp_connector::TcpServer;
use aimdb_tokio_adapter::net::{TokioByteStream, TokioNet};
use aimdb_uds_connector::UdsServer;
use app::{Outcome, Value};
use demo::Flags;
use tokio_serial::SerialStream;

const BAUD: u32 = 115_200;

/// The records that have a value by the ready line. A ring cannot be peeked, so its get waits.
const AWAITED: &[&str] = &["sys.status"];

#[tokio::main]
async fn main() -> Outcome {
    let flags = Flags::from_command_line();
    let config = app::remote_config(&flags);
    let mut builder = app::builder(&flags)?;
    let mut endpoints = Vec::new();
    if let Some(path) = &flags.socket {
        builder = builder.with_connector(UdsServer::from_config(config.clone().socket_path(path)));
        endpoints.push(format!("unix://{path}"));
    }
    if let Some(address) = &flags.tcp {
        let listener = TokioNet::listen(address).await?;
        let bound = listener.local_addr().ok_or("the listener has no address")?;
        builder = builder.with_connector(TcpServer::new(listener).with_config(config.clone()));
        endpoints.push(format!("tcp://{bound}"));
    }
    if let Some(device) = &flags.serial {
        let port = TokioByteStream(SerialStream::open(&tokio_serial::new(device, BAUD))?);
        builder = builder.with_connector(SerialServer::new(port).with_config(config));
        endpoints.push(format!("serial://{device}?baud={BAUD}"));
    }
    let (db, runner) = builder.build().await?;
    tokio::spawn(runner.run());
    app::serve(db, &flags, &endpoints).await
}

async fn emit<T: Value>(out: &Producer<T>, value: T) {
    out.produce(value);
}

async fn put<T: Value>(db: &Db, key: &str, value: T) -> Outcome {
    Ok(db.produce(key, value)?)
}

fn subscribe<T: Value>(input: &Consumer<T>) -> Reader<T> {
    input.subscribe()
}

fn gauge<T: Value>(
    record: &mut RecordRegistrar<T>,
    name: &'static str,
    unit: &'static str,
) -> impl Fn(f64) {
    let handle = record.signal_gauge(name, unit);
    move |sample| handle.update(sample)
}
