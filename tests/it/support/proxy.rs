//! An HTTP and SOCKS5 proxy on loopback. Whatever host it is asked for, it connects to one loopback port.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};

/// Returns the proxy's port. It demands the login `user:p@ss`.
pub fn start(target: u16) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        listener.incoming().flatten().for_each(|client| _ = std::thread::spawn(move || relay(client, target)))
    });
    port
}

fn take(client: &mut TcpStream, count: usize) -> Option<Vec<u8>> {
    let mut bytes = vec![0; count];
    client.read_exact(&mut bytes).ok().map(|()| bytes)
}

fn take_counted(client: &mut TcpStream) -> Option<Vec<u8>> {
    let count = take(client, 1)?[0];
    take(client, count.into())
}

fn relay(mut client: TcpStream, target: u16) -> Option<()> {
    let mut head = take(&mut client, 1)?;
    if head == [5] {
        take_counted(&mut client)?;
        client.write_all(&[5, 2]).ok()?;
        take(&mut client, 1)?;
        ([take_counted(&mut client)?, take_counted(&mut client)?] == [b"user", b"p@ss"])
            .then(|| client.write_all(&[1, 0]))?
            .ok()?;
        if take(&mut client, 4)?[3] == 3 {
            take_counted(&mut client)?
        } else {
            take(&mut client, 4)?
        };
        take(&mut client, 2)?;
        client.write_all(&[5, 0, 0, 1, 127, 0, 0, 1, 0, 0]).ok()?;
    } else {
        while !head.ends_with(b"\r\n\r\n") {
            head.extend(take(&mut client, 1)?);
        }
        if !String::from_utf8_lossy(&head).contains("Basic dXNlcjpwQHNz") {
            return client.write_all(b"HTTP/1.1 407 Login\r\nContent-Length: 0\r\n\r\n").ok();
        }
        client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").ok()?;
    }
    let server = TcpStream::connect(("127.0.0.1", target)).ok()?;
    let pump = |mut from: &TcpStream, mut to: &TcpStream| {
        (std::io::copy(&mut from, &mut to).ok(), to.shutdown(Shutdown::Both).ok())
    };
    std::thread::scope(|scope| (scope.spawn(|| pump(&client, &server)), pump(&server, &client)).1.1)
}
