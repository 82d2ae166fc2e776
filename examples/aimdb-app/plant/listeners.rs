//! One unix socket, two TCP ports and a WebSocket, all at once.

use std::future::Future;
use std::net::SocketAddr;
use std::pin::Pin;
use std::time::Duration;

use aimdb_core::remote::{AimxConfig, SecurityPolicy};
use aimdb_core::AimDbBuilder;
use aimdb_tcp_connector::TcpServer;
use aimdb_tokio_adapter::net::TokioNet;
use aimdb_uds_connector::UdsServer;
use aimdb_websocket_connector::{
    AuthError, AuthHandler, AuthRequest, Permissions, WebSocketConnector,
};
use serde::Serialize;
use tokio::net::{TcpSocket, TcpStream};

use crate::{records, Flags, Outcome};

#[derive(Serialize)]
pub struct Endpoints {
    unix: String,
    tcp: String,
    read_only_tcp: String,
    websocket: String,
    #[serde(skip)]
    websocket_address: SocketAddr,
    /// The connector cannot tell which port it got, so one is picked for it and held.
    #[serde(skip)]
    _reservation: TcpSocket,
}

impl Endpoints {
    /// The WebSocket connector is the one that listens only once the database runs.
    pub async fn wait_until_open(&self) {
        while TcpStream::connect(self.websocket_address).await.is_err() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    }
}

pub async fn add(builder: AimDbBuilder, flags: &Flags) -> Outcome<(AimDbBuilder, Endpoints)> {
    let read_only = AimxConfig::uds_default().max_connections(flags.max_connections);
    let mut policy = SecurityPolicy::read_write();
    for key in records::WRITABLE {
        policy.allow_write_key(key);
    }
    let writable = read_only.clone().security_policy(policy);

    let socket = flags.dir.join("plant.sock").display().to_string();
    let unix = UdsServer::from_config(writable.clone().socket_path(&socket));
    let builder = builder.with_connector(unix);
    let (builder, tcp) = add_tcp(builder, "tcp", flags.tcp, writable).await?;
    let (builder, read_only_tcp) =
        add_tcp(builder, "tcp-read-only", flags.read_only_tcp, read_only).await?;

    let reservation = TcpSocket::new_v4()?;
    reservation.set_reuseaddr(true)?;
    reservation.bind(flags.websocket)?;
    let websocket_address = reservation.local_addr()?;
    let mut websocket = WebSocketConnector::new()
        .bind(websocket_address)
        .with_max_clients(flags.max_connections);
    if let Some(token) = &flags.token {
        websocket = websocket.with_auth(Authorization(format!("Bearer {token}")));
    }

    let endpoints = Endpoints {
        unix: format!("unix://{socket}"),
        tcp,
        read_only_tcp,
        websocket: format!("ws://{websocket_address}/ws"),
        websocket_address,
        _reservation: reservation,
    };
    Ok((builder.with_connector(websocket), endpoints))
}

/// Every connector needs a scheme of its own.
async fn add_tcp(
    builder: AimDbBuilder,
    scheme: &str,
    address: SocketAddr,
    config: AimxConfig,
) -> Outcome<(AimDbBuilder, String)> {
    let listener = TokioNet::listen(&address.to_string()).await?;
    let address = listener.local_addr().ok_or("the listener has no address")?;
    let server = TcpServer::new(listener).with_config(config).scheme(scheme);
    Ok((builder.with_connector(server), format!("tcp://{address}")))
}

/// Admits the clients that send this Authorization header.
struct Authorization(String);

impl AuthHandler for Authorization {
    fn authenticate<'a>(
        &'a self,
        request: &'a AuthRequest,
    ) -> Pin<Box<dyn Future<Output = Result<Permissions, AuthError>> + Send + 'a>> {
        Box::pin(async {
            match request.headers.get("authorization") {
                Some(header) if *header == self.0 => Ok(Permissions::allow_all()),
                _ => Err(AuthError::new("a valid bearer token is needed")),
            }
        })
    }
}
