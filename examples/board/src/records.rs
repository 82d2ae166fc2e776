//! The records. `internal/rig/board_records.go` declares the same ones for the simulator.

use aimdb_core::remote::SecurityPolicy;
use aimdb_core::{AimDb, AimDbBuilder, RecordRegistrar, StringKey};
use aimdb_embassy_adapter::EmbassyBufferType::{Mailbox, SingleLatest, SpmcRing};
use aimdb_embassy_adapter::EmbassyRecordRegistrarExtCustom;
use alloc::format;
use alloc::string::String;

use crate::settings;
use crate::stages::{collect, consume, consume_late, count, post, Tally, Tick};

/// A board has as many of these as its settings say, and after them `sensor.N`.
const NAMES: [&str; 12] = [
    "counter",
    "setting",
    "unset",
    "ring.quick",
    "jobs",
    "ring.slow",
    "ring.full",
    "latest.full",
    "ring.ten",
    "ring.late",
    "command",
    "note",
];
const WRITABLE: [&str; 3] = ["setting", "command", "note"];
const MOST_RECORDS: usize = 64;

static TALLIES: [Tally; MOST_RECORDS] = [const { Tally::new() }; MOST_RECORDS];

pub fn prefix() -> &'static str {
    match settings::get().long_keys {
        0 => "",
        _ => "building.north.floor.three.cabinet.",
    }
}

/// The named records that this board has.
pub fn tallies() -> impl Iterator<Item = (&'static str, &'static Tally)> {
    NAMES
        .into_iter()
        .zip(&TALLIES)
        .take(settings::get().records)
}

fn key(name: &'static str) -> StringKey {
    match prefix() {
        "" => StringKey::new(name),
        prefix => StringKey::intern(format!("{prefix}{name}")),
    }
}

pub fn policy() -> SecurityPolicy {
    let mut policy = SecurityPolicy::read_write();
    for (name, _) in tallies().filter(|(name, _)| WRITABLE.contains(name)) {
        policy.allow_write_key(format!("{}{name}", prefix()));
    }
    policy
}

pub fn declare(builder: &mut AimDbBuilder) {
    for (name, tally) in tallies() {
        if name == "note" {
            builder.configure::<String>(key(name), |record| {
                record
                    .buffer_sized::<1, 2>(SingleLatest)
                    .with_remote_access();
            });
        } else {
            builder.configure(key(name), |record| configure(record, name, tally));
        }
    }
    let sensors = TALLIES[..settings::get().records].iter().enumerate();
    for (index, tally) in sensors.skip(NAMES.len()) {
        let key = StringKey::intern(format!("{}sensor.{}", prefix(), index + 1));
        builder.configure(key, |record| configure(record, "counter", tally));
    }
}

/// The two numbers of a buffer are its capacity and its reader slots. A tap takes one slot.
fn configure(record: &mut RecordRegistrar<Tick>, name: &str, tally: &'static Tally) {
    match name {
        "counter" => record
            .buffer_sized::<1, 2>(SingleLatest)
            .source(|_, out| count(out, tally, 200)),
        "setting" | "unset" => record.buffer_sized::<1, 2>(SingleLatest),
        "ring.quick" => record
            .buffer_sized::<8, 3>(SpmcRing)
            .source(|_, out| count(out, tally, 100))
            .tap(|_, input| consume(input, tally, 0)),
        "jobs" => record
            .buffer_sized::<1, 1>(Mailbox)
            .source(|_, out| post(out, tally))
            .tap(|_, input| collect(input, tally, 100)),
        "ring.slow" => record
            .buffer_sized::<8, 2>(SpmcRing)
            .source(|_, out| count(out, tally, 2500))
            .tap(|_, input| consume(input, tally, 0)),
        "ring.full" => record
            .buffer_sized::<8, 1>(SpmcRing)
            .source(|_, out| count(out, tally, 200))
            .tap(|_, input| consume(input, tally, 0)),
        "latest.full" => record
            .buffer_sized::<1, 1>(SingleLatest)
            .source(|_, out| count(out, tally, 200))
            .tap(|_, input| consume(input, tally, 0)),
        "ring.ten" => record
            .buffer_sized::<10, 2>(SpmcRing)
            .source(|_, out| count(out, tally, 50))
            .tap(|_, input| consume(input, tally, 500)),
        "ring.late" => record
            .buffer_sized::<8, 1>(SpmcRing)
            .source(|_, out| count(out, tally, 200))
            .tap(|_, input| consume_late(input, tally)),
        "command" => record
            .buffer_sized::<1, 1>(Mailbox)
            .tap(|_, input| consume(input, tally, 0)),
        _ => unreachable!("{name} is in NAMES and has no buffer"),
    }
    .with_remote_access();
}

/// Gives the writable single_latest records their first values.
pub fn fill(db: &AimDb) {
    for (name, _) in tallies() {
        let key = format!("{}{name}", prefix());
        match name {
            "setting" => db.produce(&key, Tick { n: 0 }),
            "note" => db.produce(&key, String::new()),
            _ => continue,
        }
        .expect("the record has this type");
    }
}
