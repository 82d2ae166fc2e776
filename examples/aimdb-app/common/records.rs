//! The records. Compiled into both programs; what differs between them comes from `crate`.

use std::time::Duration;

use aimdb_core::buffer::BufferCfg::{self, Mailbox, SingleLatest};
use aimdb_core::{DbError, StringKey};
use aimdb_persistence::RecordRegistrarPersistExt;
use aimdb_tokio_adapter::TokioRecordRegistrarExt;
use demo::*;
use serde::{de::DeserializeOwned, Serialize};
use tokio::time::{interval, sleep};

use crate::app::{Outcome, Value, DB};
use crate::{emit, gauge, put, subscribe, Builder, Consumer, Db, Producer};

const FOREVER: u64 = u64::MAX;

fn ring(capacity: usize) -> BufferCfg {
    BufferCfg::SpmcRing { capacity }
}

fn millis(count: u64) -> Duration {
    Duration::from_millis(count)
}

pub fn declare(builder: &mut Builder, flags: &Flags) {
    declare_sensors(builder, flags.scenario);
    declare_work(builder, flags.scenario);
    declare_commands(builder);
    passive::<Settings>(builder, "app.settings", SingleLatest);
    passive::<Alarm>(builder, "alarm.never", ring(16));
    passive::<Alarm>(builder, "alarm.unset", SingleLatest);
    builder.configure::<Hidden>("internal.hidden", |record| {
        record
            .buffer(SingleLatest)
            .source(|_, out| count(out, millis(1), 1, |n| Hidden { n }));
    });
    passive::<Wide>(builder, "data.wide", SingleLatest);
    if flags.has_extras() {
        declare_extras(builder, flags);
    }
    for n in 0..flags.many {
        builder.configure::<Temperature>(StringKey::intern(format!("many.{n}")), |record| {
            record
                .buffer(ring(64))
                .with_remote_access()
                .source(|_, out| count(out, millis(100), FOREVER, Temperature::reading));
        });
    }
}

fn declare_sensors(builder: &mut Builder, scenario: Scenario) {
    let last = if scenario == Scenario::Stopped {
        10
    } else {
        FOREVER
    };
    builder.configure::<Temperature>("sensor.temp", |record| {
        let report = gauge(record, "celsius", "°C");
        record
            .buffer(ring(100))
            .with_remote_access()
            .source(move |_, out| count(out, millis(100), last, Temperature::reading))
            .with_name("temp_source")
            .tap(move |_, input| consume(input, Duration::ZERO, move |t| report(t.celsius)))
            .with_name("temp_logger")
            .persist("sensor.temp");
    });
    builder.configure::<Fahrenheit>("sensor.temp_f", |record| {
        record
            .buffer(ring(100))
            .with_remote_access()
            .transform::<Temperature, _>("sensor.temp", |from| {
                from.map(|t| Some(t.to_fahrenheit()))
            })
            .with_name("c_to_f");
    });
}

fn declare_work(builder: &mut Builder, scenario: Scenario) {
    builder.configure::<Tick>("fast.ticks", |record| {
        record
            .buffer(ring(4))
            .with_remote_access()
            .source(|_, out| count(out, millis(3), FOREVER, |n| Tick { n }))
            .with_name("tick_source");
    });
    let (worker, cost, capacity) = match scenario {
        Scenario::Demo => ("slow_worker", millis(60), 8),
        // It holds the burst that follows a pause of the whole machine.
        Scenario::Healthy | Scenario::Stopped => ("worker", Duration::ZERO, 256),
    };
    builder.configure::<Job>("work.jobs", |record| {
        record
            .buffer(ring(capacity))
            .with_remote_access()
            .source(|_, out| count(out, millis(20), FOREVER, |n| Job { n }))
            .with_name("job_source")
            .tap(move |_, input| consume(input, cost, drop))
            .with_name(worker);
    });
    builder.configure::<Status>("sys.status", |record| {
        record
            .buffer(SingleLatest)
            .with_remote_access()
            .source(|_, out| count(out, millis(1000), FOREVER, Status::reading))
            .with_name("status_source")
            .persist("history.status");
    });
}

fn declare_commands(builder: &mut Builder) {
    builder.configure::<Command>("cmd.inbox", |record| {
        record
            .buffer(Mailbox)
            .with_remote_access()
            .tap(|_, input| handle_commands(input))
            .with_name("command_handler");
    });
    passive::<CommandSeen>(builder, "cmd.seen", SingleLatest);
    passive::<Command>(builder, "cmd.parked", Mailbox);
}

fn declare_extras(builder: &mut Builder, flags: &Flags) {
    passive::<serde_json::Value>(builder, "data.any", SingleLatest);
    passive::<f32>(builder, "data.f32", SingleLatest);
    if let Some(period) = Duration::from_secs(1).checked_div(flags.fast_rate) {
        builder.configure::<Tick>("bench.fast", |record| {
            record
                .buffer(ring(4096))
                .with_remote_access()
                .source(move |_, out| count(out, period, FOREVER, |n| Tick { n }))
                .with_name("fast_source");
        });
    }
    for n in 0..flags.extra {
        passive::<Tick>(builder, &format!("bench.{n}"), SingleLatest);
    }
}

/// Declares a record with no producer and no consumer.
fn passive<T: Value + Serialize + DeserializeOwned>(
    builder: &mut Builder,
    key: &str,
    buffer: BufferCfg,
) {
    builder.configure::<T>(StringKey::intern(key), |record| {
        record.buffer(buffer).with_remote_access();
    });
}

/// The keys that clients may set. `ghost.key` is no record, which AimDB allows.
pub const WRITABLE: [&str; 7] = [
    "sys.status",
    "cmd.inbox",
    "cmd.parked",
    "app.settings",
    "data.any",
    "data.f32",
    "ghost.key",
];

/// Gives the passive records their first values.
pub async fn fill(db: &Db, flags: &Flags) -> Outcome {
    put(db, "cmd.seen", CommandSeen { received: vec![] }).await?;
    put(db, "app.settings", Settings::default()).await?;
    put(db, "data.wide", Wide::default()).await?;
    if flags.has_extras() {
        put(db, "data.any", serde_json::Value::Null).await?;
        put(db, "data.f32", 21.3_f32).await?;
    }
    for n in 0..flags.extra {
        put(db, &format!("bench.{n}"), Tick { n }).await?;
    }
    Ok(())
}

/// Produces values 1 to `last`. An interval makes up for late ticks, so the rate is steady.
async fn count<T: Value>(out: Producer<T>, period: Duration, last: u64, value: fn(u64) -> T) {
    // A consumer sees only what comes after it has subscribed.
    sleep(millis(20)).await;
    let mut ticks = interval(period);
    for n in 1..=last {
        ticks.tick().await;
        emit(&out, value(n)).await;
    }
}

/// Takes every value that it can, and needs `cost` for each.
async fn consume<T: Value>(input: Consumer<T>, cost: Duration, handle: impl Fn(T)) {
    let mut reader = subscribe(&input);
    loop {
        match reader.recv().await {
            Ok(value) => handle(value),
            Err(DbError::BufferLagged { .. }) => continue,
            Err(_) => return,
        }
        if !cost.is_zero() {
            sleep(cost).await;
        }
    }
}

/// Takes one command every 300 ms, and lists in `cmd.seen` what it got.
async fn handle_commands(input: Consumer<Command>) {
    let mut reader = subscribe(&input);
    let mut seen = CommandSeen { received: vec![] };
    while let Ok(command) = reader.recv().await {
        seen.received.push(command.n);
        if let Some(db) = DB.get() {
            put(db, "cmd.seen", seen.clone())
                .await
                .expect("cmd.seen is declared");
        }
        sleep(millis(300)).await;
    }
}
