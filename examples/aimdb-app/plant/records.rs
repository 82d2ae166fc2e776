//! The records. `internal/rig/plant_records.go` declares the same ones for the simulator.

use std::fmt::Debug;
use std::sync::Arc;

use aimdb_core::buffer::Buffer;
use aimdb_core::buffer::BufferCfg::{self, Mailbox, SingleLatest, SpmcRing};
use aimdb_core::connector::SerializeError;
use aimdb_core::{AimDb, AimDbBuilder, RecordRegistrar, StringKey};
use aimdb_persistence::RecordRegistrarPersistExt;
use aimdb_tokio_adapter::{TokioBuffer, TokioRecordRegistrarExt};
use serde::{de::DeserializeOwned, Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Notify;

use crate::stages::{collect, consume, count, post, Tick};
use crate::{Flags, Outcome};

pub const STEADY: &str = "steady.ring";
/// Stored, and published, under names that are not its key.
pub const RENAMED: &str = "sensor.renamed";
pub const WRITABLE: [&str; 4] = ["plain.value", "data.any", "data.large", "cmd.inbox"];

const OVERHEAT: f64 = 110.0;

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Reading {
    n: u64,
    value: f64,
}

pub trait Json: Clone + Debug + Send + Sync + Serialize + DeserializeOwned + 'static {}
impl<T: Clone + Debug + Send + Sync + Serialize + DeserializeOwned + 'static> Json for T {}

pub fn declare(builder: &mut AimDbBuilder, flags: &Flags) {
    declare_sensors(builder, flags);
    declare_mqtt(builder);
    declare_websocket_inputs(builder);
    declare_mailboxes(builder);
    add::<Tick>(builder, "plain.value", SingleLatest, |_| {});
    add::<Value>(builder, "data.any", SingleLatest, |_| {});
    add::<Value>(builder, "data.large", SingleLatest, |_| {});
    for index in 0..flags.extra {
        let key = StringKey::intern(format!("extra.{index}"));
        add::<Tick>(builder, key, SingleLatest, |_| {});
    }
}

pub fn fill(db: &AimDb, flags: &Flags) -> Outcome {
    db.produce("plain.value", Tick { n: 0 })?;
    db.produce("data.any", Value::Null)?;
    db.produce("data.large", Value::from("x".repeat(flags.large)))?;
    for n in 0..flags.extra {
        db.produce(format!("extra.{n}"), Tick { n })?;
    }
    Ok(())
}

fn declare_sensors(builder: &mut AimDbBuilder, flags: &Flags) {
    let stored = flags.rows_per_name().into();
    add(builder, STEADY, SpmcRing { capacity: 16 }, |record| {
        record.source(move |_, out| count(out, STEADY, 50, stored));
        record.persist(STEADY);
    });
    add(
        builder,
        "sensor.ring",
        SpmcRing { capacity: 16 },
        |record| {
            record.source(|_, out| count(out, "sensor.ring", 100, 0));
            record.tap(|_, input| consume(input, "sensor.ring"));
            link_to(record, "ws://sensor.ring");
        },
    );
    add(builder, RENAMED, SingleLatest, |record| {
        record.source(|_, out| count(out, RENAMED, 500, 0));
        record.persist("history.renamed");
        link_to(record, "ws://other/topic");
    });
    add(builder, "sensor.unlinked", SingleLatest, |record| {
        record.source(|_, out| count(out, "sensor.unlinked", 500, 0));
    });
    add(builder, "derived.join", SingleLatest, |record| {
        record.transform_join(|join| {
            join.input::<Tick>("sensor.ring")
                .input::<Tick>("sensor.unlinked")
                .on_triggers(|mut triggers, out| async move {
                    while let Ok(trigger) = triggers.recv().await {
                        let tick = trigger.as_input::<Tick>().expect("both inputs are ticks");
                        out.produce(tick.clone());
                    }
                })
        });
    });
}

fn declare_mqtt(builder: &mut AimDbBuilder) {
    let ring = || SpmcRing { capacity: 64 };
    add::<Reading>(builder, "boiler.temp", ring(), |record| {
        record.tap(|_, input| consume(input, "boiler.temp"));
        link_from(record, "mqtt://plant/boiler/temp");
    });
    add::<Reading>(builder, "tank.level", SingleLatest, |record| {
        record.tap(|_, input| consume(input, "tank.level"));
        link_from(record, "mqtt://plant/tank/level");
    });
    add(builder, "boiler.temp_f", ring(), |record| {
        record.transform("boiler.temp", |input| {
            input.map(|&Reading { n, value }| {
                let value = value * 1.8 + 32.0;
                Some(Reading { n, value })
            })
        });
        link_to(record, "mqtt://cloud/boiler/temp_f");
    });
    // Silent while all is well.
    add(builder, "boiler.alarm", ring(), |record| {
        record.transform("boiler.temp", |input| {
            input.map(|reading: &Reading| (reading.value > OVERHEAT).then(|| reading.clone()))
        });
        link_to(record, "mqtt://cloud/boiler/alarm");
    });
    add(builder, "gateway.heartbeat", ring(), |record| {
        record.source(|_, out| count(out, "gateway.heartbeat", 500, 0));
        link_to(record, "mqtt://cloud/gateway/heartbeat");
    });
}

fn declare_websocket_inputs(builder: &mut AimDbBuilder) {
    add::<Tick>(builder, "in.setpoint", SingleLatest, |record| {
        link_from(record, "ws://in.setpoint");
    });
    add::<Tick>(builder, "panel.mode", SingleLatest, |record| {
        link_from(record, "ws://panel.mode");
        link_to(record, "ws://panel.mode");
    });
    add::<Tick>(builder, "bridge.both", SpmcRing { capacity: 8 }, |record| {
        link_from(record, "ws://bridge.in");
        link_to(record, "ws://bridge.out");
    });
}

fn declare_mailboxes(builder: &mut AimDbBuilder) {
    add::<Tick>(builder, "cmd.inbox", Mailbox, |record| {
        record.tap(|_, input| consume(input, "cmd.inbox"));
    });
    add(builder, "jobs.mailbox", Mailbox, |record| {
        keep_busy(record, "jobs.mailbox");
    });
    // AimDB does not know what kind of buffer it is given this way.
    builder.configure("raw.mailbox", |record| {
        record.buffer_raw(Box::new(TokioBuffer::new(&Mailbox)));
        keep_busy(record.with_remote_access(), "raw.mailbox");
    });
}

fn add<T: Json>(
    builder: &mut AimDbBuilder,
    key: impl Into<StringKey>,
    buffer: BufferCfg,
    configure: impl FnOnce(&mut RecordRegistrar<T>),
) {
    builder.configure(key.into(), |record| {
        configure(record.buffer(buffer).with_remote_access())
    });
}

fn keep_busy(mailbox: &mut RecordRegistrar<Tick>, key: &'static str) {
    let looked = Arc::new(Notify::new());
    let for_source = looked.clone();
    mailbox.source(move |_, out| post(out, key, for_source));
    mailbox.tap(move |_, input| collect(input, key, looked));
}

fn link_to<T: Json>(record: &mut RecordRegistrar<T>, url: &str) {
    record
        .link_to(url)
        .with_serializer(|_, value| serde_json::to_vec(value).or(Err(SerializeError::InvalidData)))
        .finish();
}

fn link_from<T: Json>(record: &mut RecordRegistrar<T>, url: &str) {
    record
        .link_from(url)
        .with_deserializer(|_, bytes| serde_json::from_slice(bytes).map_err(|e| e.to_string()))
        .finish();
}
