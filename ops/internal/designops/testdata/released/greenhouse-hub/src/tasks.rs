// The hub's tasks. aimpipe wrote these stubs once and never touches this file again.
// main.rs calls each function by name, once for every key that it is wired to.

#[allow(unused_imports)]
use greenhouse_common::*;

pub async fn sample(ctx: aimdb_core::RuntimeContext, producer: aimdb_core::Producer<MoistureValue>) {
    loop {
        let percent = itoa::Buffer::new().format(12).len() as f32;
        producer.produce(MoistureValue { percent, timestamp: 0 });
        ctx.time().sleep_millis(100).await;
    }
}

pub fn decide_transform(input: &MoistureValue) -> Option<ValveValue> {
    Some(ValveValue { open: input.percent < 20.0 })
}
