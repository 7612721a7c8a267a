//! Takes requests on a socket, and passes them to the host.

use std::fs;
use std::io::{BufRead, BufReader, ErrorKind, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::mpsc::Receiver;
use std::sync::{Arc, Mutex, PoisonError};
use std::thread;

use anyhow::{Context, Result, bail, ensure};

use super::events;
use crate::wire::{Answer, Kind, MAX_DATA, Request, Sender, Snapshot};

const SOCKET: &str = "/dev/ptlocal-lab";
/// Starts a line that holds a request as it is on the wire.
const FORWARD: &str = "forward";
const DEFAULT_SECONDS: u32 = 120;

pub fn serve(host: Sender, answers: Receiver<Vec<u8>>) -> Result<()> {
    // Only their addresses tell one process's pages from another's, so spread
    // processes as widely as this kernel allows.
    (18..=33)
        .rev()
        .find(|bits| fs::write("/proc/sys/vm/mmap_rnd_bits", bits.to_string()).is_ok());

    let listener =
        UnixListener::bind(SOCKET).with_context(|| format!("cannot listen on {SOCKET}"))?;
    let link = Arc::new(Mutex::new((host, answers)));
    thread::spawn(move || {
        // A thread for each, as a client may be held for a snapshot before it has asked.
        for mut client in listener.incoming().flatten() {
            let link = link.clone();
            thread::spawn(move || {
                let reply = match pass_on(&client, &link) {
                    Ok(lines) => format!("ok\n{lines}"),
                    Err(error) => format!("error {error:#}\n"),
                };
                // A client that has gone needs no reply.
                let _ = client.write_all(reply.as_bytes());
            });
        }
    });
    Ok(())
}

fn pass_on(client: &UnixStream, link: &Mutex<(Sender, Receiver<Vec<u8>>)>) -> Result<String> {
    let mut line = String::new();
    BufReader::new(client.take(MAX_DATA as u64)).read_line(&mut line)?;
    let (host, answers) = &*link.lock().unwrap_or_else(PoisonError::into_inner);
    let ask = |request: Request| -> Result<String> {
        host.send(Kind::Request, &serde_json::to_vec(&request)?)?;
        serde_json::from_slice::<Answer>(&answers.recv()?)?.map_err(anyhow::Error::msg)
    };
    if !matches!(line.split_whitespace().next(), Some("save" | "offer")) {
        return ask(parse(&line)?);
    }
    // Reading /proc for a snapshot takes many accesses, which would push out the process's own.
    ask(Request::Pause(true))?;
    let answer = parse(&line).and_then(ask);
    ask(Request::Pause(false))?;
    answer
}

/// Asks the host of the machine that this runs on, for a VM inside it.
pub fn forward(request: &Request) -> Result<String> {
    ensure!(Path::new(SOCKET).exists(), "this needs --locality");
    let mut socket = UnixStream::connect(SOCKET).context("cannot reach the machine's lab")?;
    writeln!(socket, "{FORWARD} {}", serde_json::to_string(request)?)?;
    let mut reply = String::new();
    socket.read_to_string(&mut reply)?;
    match reply.strip_prefix("ok\n") {
        Some(lines) => Ok(lines.into()),
        None => bail!("{}", reply.trim_start_matches("error ").trim_end()),
    }
}

fn number(text: &str) -> Result<u32> {
    let number = text.parse().ok();
    number.with_context(|| format!("'{text}' is not a number"))
}

fn parse(line: &str) -> Result<Request> {
    let rest = || {
        line.trim()
            .split_once(char::is_whitespace)
            .unwrap_or_default()
            .1
    };
    Ok(match line.split_whitespace().collect::<Vec<_>>()[..] {
        ["record"] => {
            events::restart();
            Request::Record
        }
        ["measure", pid] => measure(number(pid)?, DEFAULT_SECONDS)?,
        ["measure", pid, seconds] => measure(number(pid)?, number(seconds)?)?,
        [verb @ ("save" | "offer"), pid] => Request::Snapshot(Snapshot {
            maps: maps(number(pid)?)?,
            ranges: ranges(number(pid)?)?,
            host_ranges: None,
            offered: verb == "offer",
            events: events::since_restart(),
        }),
        ["instructions"] => Request::Instructions,
        ["pin", nodes] => Request::Pin(nodes.parse()?),
        ["move", node] => Request::Move(number(node)? as usize),
        ["set", _, ..] => {
            let settings = rest().split_whitespace().map(str::parse);
            Request::Set(settings.collect::<Result<_>>()?)
        }
        ["migrate"] => Request::Migrate,
        ["host", _, ..] => Request::Host(rest().into()),
        [FORWARD, _, ..] => serde_json::from_str(rest())?,
        _ => bail!(
            "expected `record` or `measure PID [SECONDS]`, or in a VM `pin NODES`, `move NODE`, \
             `set NAME=VALUE...`, `migrate` or `host COMMAND`"
        ),
    })
}

fn maps(pid: u32) -> Result<String> {
    let maps =
        fs::read(format!("/proc/{pid}/maps")).with_context(|| format!("no process {pid}"))?;
    Ok(String::from_utf8_lossy(&maps).into_owned())
}

/// Empty on a kernel that does not order tables.
pub fn ranges(pid: u32) -> Result<String> {
    match fs::read_to_string(format!("/proc/{pid}/ptlocal_ranges")) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(String::new()),
        read => read.with_context(|| format!("cannot read the ranges of process {pid}")),
    }
}

fn measure(pid: u32, seconds: u32) -> Result<Request> {
    Ok(Request::Measure {
        maps: maps(pid)?,
        seconds,
        in_vm: false,
    })
}
