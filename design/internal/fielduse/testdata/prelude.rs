// Stand-ins for AimDB and for a driver's crate, so that rustc alone can judge cases.rs.
#![allow(unused)]
use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Mutex};
use std::time::Duration;

pub struct Consumer<T>(T);
pub struct Reader<T>(T);
pub struct Event;
impl<T> Consumer<T> { fn subscribe(&self) -> Reader<T> { todo!() } }
impl<T> Reader<T> { async fn recv(&mut self) -> Result<T, ()> { todo!() } }
impl Event { fn as_input<T>(&self) -> Option<&T> { todo!() } }

pub mod driver {
    pub struct ReadingValue { pub raw: u16 }
    pub struct Sample { pub celsius: f32, pub raw: u16 }
    pub fn sample() -> Sample { todo!() }
    pub fn all() -> Vec<Sample> { todo!() }
    pub fn send<T>(_: T) {}
}

macro_rules! info { ($($label:ident).+ = $value:expr) => { driver::send(&$value) }; }
macro_rules! select { ($bound:pat = $future:expr => $body:block) => { if let $bound = $future.await $body }; }
