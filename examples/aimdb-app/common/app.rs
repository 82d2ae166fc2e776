//! Starting and stopping. Compiled into both programs.

use std::fmt::Debug;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use aimdb_core::remote::{AimxConfig, SecurityPolicy};
use aimdb_core::AimDbBuilder;
use aimdb_persistence::AimDbBuilderPersistExt;
use aimdb_persistence_sqlite::SqliteBackend;
use aimdb_tokio_adapter::TokioAdapter;
use demo::Flags;

use crate::{records, Builder, Db, AWAITED};

pub type Outcome<T = ()> = Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// What AimDB asks of a record's type.
pub trait Value: Clone + Debug + Send + Sync + 'static {}
impl<T: Clone + Debug + Send + Sync + 'static> Value for T {}

/// The running database, for a tap that writes to another record.
pub static DB: OnceLock<Db> = OnceLock::new();

pub fn builder(flags: &Flags) -> Outcome<Builder> {
    let mut builder = AimDbBuilder::new().runtime(Arc::new(TokioAdapter));
    if !flags.no_persistence {
        let backend = Arc::new(SqliteBackend::new(":memory:")?);
        builder = builder.with_persistence(backend, Duration::from_secs(3600));
    }
    records::declare(&mut builder, flags);
    Ok(builder)
}

pub fn remote_config(flags: &Flags) -> AimxConfig {
    let mut config = AimxConfig::uds_default();
    if !flags.read_only {
        let mut policy = SecurityPolicy::read_write();
        for key in records::WRITABLE {
            policy.allow_write_key(key);
        }
        config = config.security_policy(policy);
    }
    if let Some(token) = &flags.token {
        config = config.auth_token(token);
    }
    config
}

/// Runs until stdin closes, so that the program never outlives the test that started it.
pub async fn serve(db: Db, flags: &Flags, endpoints: &[String]) -> Outcome {
    let db = DB.get_or_init(|| db);
    records::fill(db, flags).await?;
    for key in AWAITED {
        while db.try_latest_as_json(key).is_none() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
    println!("ready {}", endpoints.join(" "));
    tokio::task::spawn_blocking(|| std::io::copy(&mut std::io::stdin(), &mut std::io::sink()))
        .await??;
    if let Some(path) = &flags.socket {
        // A test may have removed the whole folder already.
        std::fs::remove_file(path).ok();
    }
    std::process::exit(0)
}
