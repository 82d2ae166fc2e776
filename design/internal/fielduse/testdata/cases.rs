// Refused after: renamed wider whole optional no-bool
fn case(input: &ReadingValue) -> Option<AlarmValue> {
    Some(AlarmValue { peak: input.celsius * 1.8 + 32.0, active: input.open })
}

// Refused after: renamed optional
fn case(input: &ReadingValue) -> AlarmValue {
    AlarmValue { peak: input.celsius as f32, active: true }
}

// Refused after: renamed whole optional no-bool
fn case(input: &ReadingValue) -> bool {
    input.celsius > 8.0 && !input.open
}

// Refused after: renamed whole optional required no-bool no-text
fn case() -> ReadingValue {
    ReadingValue { celsius: 4., count: 0, open: false, note: format!("{}", 1), limit: None }
}

// Refused after: renamed wider whole optional required
fn case(old: ReadingValue, celsius: f32) -> ReadingValue {
    ReadingValue { celsius, limit: Some(celsius), ..old }
}

// Refused after: renamed wider whole optional no-bool
fn case(events: Vec<Event>) {
    let (mut highest, mut shut) = (f32::NEG_INFINITY, false);
    for event in events {
        if let Some(reading) = event.as_input::<ReadingValue>() {
            highest = reading.celsius;
            shut = reading.open;
        }
    }
}

// Refused after: renamed
fn case(events: Vec<Event>) {
    let mut last = None;
    for event in events {
        if let Some(reading) = event.as_input::<ReadingValue>() {
            last = Some(reading.clone());
        }
        let Some(held) = &last else { continue };
        driver::send(held.celsius);
    }
}

// Refused after: renamed wider whole optional no-bool
fn case(reading: Option<ReadingValue>, alarm: Option<AlarmValue>) -> bool {
    match (&reading, &alarm) {
        (Some(r), Some(a)) if r.open => r.celsius > a.peak,
        _ => false,
    }
}

// Refused after: renamed wider whole optional; not found: optional
fn case(event: Event) -> f32 {
    event.as_input::<ReadingValue>().map_or(0.0, |r| r.celsius)
}

// Refused after: renamed whole optional
fn case(event: Event) -> bool {
    event.as_input::<ReadingValue>().cloned().is_some_and(|r| r.celsius > 8.0)
}

// Refused after: renamed wider whole optional
struct Window { readings: VecDeque<ReadingValue>, limit: f32 }
impl Window {
    fn newest(&self) -> Option<&ReadingValue> { self.readings.back() }
    fn is_warm(&self) -> bool { self.newest().unwrap().celsius > self.limit }
}

// Refused after: renamed
fn case(input: &ReadingValue) {
    let mut window = Vec::new();
    window.push(input.clone());
    driver::send(window[0].celsius);
}

// Refused after: renamed no-bool
fn case(by_place: HashMap<String, ReadingValue>, shared: Arc<Mutex<ReadingValue>>) {
    shared.lock().unwrap().open = true;
    driver::send(by_place.get("fridge").map(|r| r.celsius));
}

// Refused after: renamed wider whole optional no-bool
fn case(input: &ReadingValue) {
    let ReadingValue { celsius, open, .. } = input;
    let exact: f32 = *celsius;
    if *open {}
}

// Refused after: renamed wider whole optional
fn case(input: &ReadingValue) { driver::send(fahrenheit(input.celsius)); }
fn fahrenheit(celsius: f32) -> f32 { celsius * 1.8 + 32.0 }

// Refused after: renamed wider whole optional
const WARM: f32 = 8.0;
async fn case(consumer: Consumer<ReadingValue>) {
    let mut reader = consumer.subscribe();
    while let Ok(reading) = reader.recv().await {
        assert!(reading.celsius.abs() < WARM);
    }
}

// Refused after: renamed optional
async fn case(mut reader: Reader<ReadingValue>) {
    select! { Ok(reading) = reader.recv() => { println!("{}", reading.celsius.clone() as f64); } }
}

// Refused after: required
fn case(input: &ReadingValue) {
    if let Some(limit) = input.limit {
        assert_eq!(limit, 8.0);
    }
}

// Refused after: no-text
fn case(input: &mut ReadingValue) {
    input.note = "warm".to_string();
    input.count += 1;
}

// Refused after: renamed wider whole optional
fn case(input: &ReadingValue) {
    let mut peak = 0.0;
    peak = input.celsius;
    driver::send(AlarmValue { peak, active: true });
}

// Refused after:
fn case(input: &ReadingValue) -> f32 {
    let input = driver::sample();
    input.celsius
}

// Refused after:
fn case(v: &ReadingValue, other: driver::ReadingValue) {
    for v in driver::all() { driver::send(v.raw); }
    driver::all().iter().map(|v| v.raw);
    match driver::all().pop() { Some(v) => v.raw, None => other.raw };
    if let [v, ..] = &driver::all()[..] { driver::send(v.raw) } else { driver::send(v.count) }
    matches!(driver::all().pop(), Some(v) if v.raw > 1);
    info!(v.label = v.count);
    driver::send("v.raw");
}

// Refused after:
fn case(v: &ReadingValue, raw: u8) -> Duration {
    let b = v.count;
    if <u32 as Default>::default() == unsafe { b } { driver::send(b) }
    driver::send((raw == b'x', v.count >> raw, v.count << 2u8 > 1, (v.count, 1u8).1 + raw));
    for v in 0u8.. { driver::send(v + raw); }
    v.count * Duration::from_secs(1) + Duration::from_secs(v.count.into())
}

// Refused after:
struct Probe { reading: ReadingValue }
impl Probe { fn first(&self) -> driver::Sample { driver::sample() } }
fn case(probe: Option<Probe>, pairs: HashMap<u8, (ReadingValue, u8)>) -> u16 {
    for (key, pair) in &pairs { driver::send(key + 1u8); }
    probe.unwrap().first().raw
}
