// The names and signatures that users' code relies on, for plant.toml. It only has to compile.
use crate::*;
use aimdb_core::RecordKey;
use aimdb_data_contracts::{Linkable, Observable, SchemaType, Settable};

const _: () = assert!(TemperatureValue::VERSION == 3 && SetpointValue::VERSION == 1);
const _: () = assert!(matches!(CO2LevelValue::NAME.as_bytes(), b"c_o2_level"));

fn key<K: RecordKey + Copy + Eq + std::hash::Hash + std::fmt::Debug>(_: K) {}
fn value<V: Clone + std::fmt::Debug + serde::Serialize + serde::de::DeserializeOwned>(_: V) {}

pub fn uses() {
    key(TemperatureKey::Boiler01);
    key(LastChangeKey::LastChange);
    value(TemperatureValue { celsius: 1f64, timestamp: 2u64, probe: String::new() });
    let _: fn(&TemperatureKey) -> Option<&'static str> = temperature_ws_address;
    let _: fn(&TemperatureValue) -> Result<Vec<u8>, String> = TemperatureValue::to_bytes;
    let _: fn(&[u8]) -> Result<CommandValue, String> = CommandValue::from_bytes;
    let _: fn(&TemperatureValue) -> f64 = TemperatureValue::signal;
    let _: &str = TemperatureValue::UNIT;
    let _: fn(f64, u64) -> TemperatureValue = TemperatureValue::set;
    let _: fn((f32, bool), u64) -> SetpointValue = SetpointValue::set;
}
