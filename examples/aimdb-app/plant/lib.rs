//! A gateway on aimdb-core 2.0, with history on disk, MQTT links and every kind of network listener.

mod flags;
mod listeners;
mod records;
mod stages;
mod storage;
mod view;

use std::io::BufRead;
use std::sync::Arc;
use std::time::Duration;

use aimdb_core::AimDbBuilder;
use aimdb_mqtt_connector::MqttConnector;
use aimdb_persistence::AimDbBuilderPersistExt;
use aimdb_tokio_adapter::TokioAdapter;
use clap::Parser;
use flags::Flags;

type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[tokio::main]
pub async fn main() -> Outcome {
    let flags = Flags::parse();
    let mut builder = AimDbBuilder::new()
        .runtime(Arc::new(TokioAdapter))
        .with_connector(MqttConnector::new(&flags.broker).with_client_id("plant"));
    if !flags.no_persistence {
        builder = builder.with_persistence(Arc::new(storage::open(&flags)?), Duration::MAX);
    }
    let (mut builder, endpoints) = listeners::add(builder, &flags).await?;
    records::declare(&mut builder, &flags);
    let (db, runner) = builder.build().await?;
    records::fill(&db, &flags)?;
    tokio::spawn(runner.run());

    endpoints.wait_until_open().await;
    println!("{}", serde_json::to_string(&endpoints)?);
    for request in std::io::stdin().lock().lines() {
        request?;
        println!("{}", view::to_json());
    }
    std::process::exit(0)
}
