//! One connection between two pitrees: lines of JSON, after a greeting that every version can read.

use std::io;

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines, ReadHalf, WriteHalf};

use super::Call;
use crate::{
    data::Door,
    error::{Error, ErrorKind},
    platform::socket::Stream,
};

/// Raised by any change to what follows the greeting.
const FORMAT: u32 = 1;

/// What a door says first.
#[derive(Serialize, Deserialize)]
pub struct Greeting {
    version: String,
    format: u32,
    /// The session's file and folder.
    pub path: String,
    pub cwd: String,
}

/// What is wanted of a door.
#[derive(Serialize, Deserialize)]
pub enum Purpose {
    /// One report.
    Look,
    /// All that is told. The follower has an editor for as long as it keeps its side open.
    Follow,
    TakeSteering,
    Call(Call),
}

impl Greeting {
    pub fn new(path: String, cwd: String) -> Self {
        Self { version: env!("CARGO_PKG_VERSION").into(), format: FORMAT, path, cwd }
    }

    pub fn check_version(&self) -> Result<(), Error> {
        if self.version == env!("CARGO_PKG_VERSION") && self.format == FORMAT {
            return Ok(());
        }
        let version = crate::text::one_line(self.version.chars(), 40);
        Err(ErrorKind::Busy.because(format!(
            "Another version of pitree ({version}) works on this session, and cannot be reached from this one. \
             Prompts wait until it is done."
        )))
    }
}

pub struct Line {
    pub input: Input,
    pub output: Output,
}

pub struct Input(Lines<BufReader<ReadHalf<Stream>>>);

pub struct Output(WriteHalf<Stream>);

impl Line {
    pub fn new(stream: Stream) -> Self {
        let (input, output) = tokio::io::split(stream);
        Self { input: Input(BufReader::new(input).lines()), output: Output(output) }
    }

    /// `None` if nobody is there any more.
    pub async fn to(door: &Door) -> Option<(Self, Greeting)> {
        let mut line = Self::new(door.connect().await.ok()?);
        let greeting = line.input.next().await?;
        Some((line, greeting))
    }
}

impl Input {
    /// `None` once the other side has gone. Nothing is lost if the future is dropped.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Option<T> {
        serde_json::from_str(&self.0.next_line().await.ok()??).ok()
    }

    pub async fn end(&mut self) {
        while let Ok(Some(_)) = self.0.next_line().await {}
    }
}

impl Output {
    pub async fn send(&mut self, message: &impl Serialize) -> io::Result<()> {
        let text = serde_json::to_string(message)? + "\n";
        self.0.write_all(text.as_bytes()).await
    }

    pub async fn close(&mut self) {
        let _ = self.0.shutdown().await;
    }
}
