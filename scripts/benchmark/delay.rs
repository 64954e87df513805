//! A TCP relay on loopback that makes the API server seem far away. TLS passes through it.

use std::io::{self, Read, Write};
use std::net::{Ipv4Addr, Shutdown, TcpListener, TcpStream};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread;
use std::time::{Duration, Instant};

const EACH_WAY: Duration = Duration::from_millis(25);

struct Parcel {
    due: Instant,
    bytes: Vec<u8>,
}

/// Returns the relay's port. It runs until the process ends.
pub fn start(server_port: u16) -> io::Result<u16> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
    let port = listener.local_addr()?.port();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            // The client sees a failure as a closed connection, and its row fails.
            _ = connect(client, server_port);
        }
    });
    Ok(port)
}

fn connect(client: TcpStream, server_port: u16) -> io::Result<()> {
    let server = TcpStream::connect((Ipv4Addr::LOCALHOST, server_port))?;
    carry(client.try_clone()?, server.try_clone()?)?;
    carry(server, client)
}

/// Reading never waits for writing, so the delay does not limit throughput.
fn carry(from: TcpStream, to: TcpStream) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (sender, under_way) = channel();
    thread::spawn(move || collect(from, &sender));
    thread::spawn(move || deliver(under_way, to));
    Ok(())
}

fn collect(mut from: TcpStream, under_way: &Sender<Parcel>) {
    let mut buffer = vec![0; 1 << 16];
    while let Ok(length @ 1..) = from.read(&mut buffer) {
        let parcel = Parcel { due: Instant::now() + EACH_WAY, bytes: buffer[..length].to_vec() };
        if under_way.send(parcel).is_err() {
            return;
        }
    }
}

fn deliver(under_way: Receiver<Parcel>, mut to: TcpStream) -> io::Result<()> {
    for Parcel { due, bytes } in under_way {
        thread::sleep(due.saturating_duration_since(Instant::now()));
        to.write_all(&bytes)?;
    }
    to.shutdown(Shutdown::Write)
}
