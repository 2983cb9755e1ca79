//! A running program as a source of lines, with no thread: input is fed and output is read as the pipes allow.

use std::collections::VecDeque;
use std::io::{self, PipeReader, PipeWriter};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, ExitStatus, Stdio};

use rustix::io::ioctl_fionbio;
use tokio::io::AsyncWriteExt;
use tokio::net::unix::pipe::{Receiver, Sender};

use super::child::{Child, Marker};

const READ_SIZE: usize = 16 << 10;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Streams {
    /// No input, and standard error in order with standard output.
    Merged,
    /// Input, text on standard output and a log on standard error.
    Text,
    /// The same with a JSON message on each line, which may be long.
    Messages,
}

pub enum Piece {
    /// Whole lines; none, if only part of a line has come.
    Output(String),
    Log(String),
    /// It exited, what it left is killed, and all that it wrote has been read.
    Exit(io::Result<ExitStatus>),
}

pub struct Program {
    child: Child,
    input: Option<Input>,
    output: Lines,
    log: Lines,
    exited: bool,
}

impl Program {
    /// Starting a program holds its thread until the program is loaded. While there are others to look after, another
    /// thread waits for that; with none, waking one would only add to the wait.
    pub async fn start(command: Command, marker: Marker, streams: Streams) -> io::Result<Self> {
        let start = move || Self::start_here(command, marker, streams);
        if Child::any_running() { tokio::task::spawn_blocking(start).await? } else { start() }
    }

    fn start_here(mut command: Command, marker: Marker, streams: Streams) -> io::Result<Self> {
        let (output, output_end) = io::pipe()?;
        let (mut input, mut log) = (None, None);
        if streams == Streams::Merged {
            command.stdin(Stdio::null()).stderr(output_end.try_clone()?);
        } else {
            let ((input_end, writer), (reader, log_end)) = (io::pipe()?, io::pipe()?);
            command.stdin(input_end).stderr(log_end);
            (input, log) = (Some(Input::new(writer)?), Some(reader));
        }
        command.stdout(output_end);
        let longest = if streams == Streams::Messages { 32 << 20 } else { 64 << 10 };
        let (output, log) = (Lines::new(Some(output), longest)?, Lines::new(log, 64 << 10)?);
        Ok(Self { child: Child::spawn(command, marker)?, input, output, log, exited: false })
    }

    pub fn child(&self) -> &Child {
        &self.child
    }

    /// Writes to its standard input. What does not fit in the pipe goes out during `next`.
    pub fn send(&mut self, text: &str) {
        if let Some(input) = &mut self.input {
            input.send(text.as_bytes());
        }
    }

    /// Closes its standard input once everything has gone out.
    pub fn end_input(&mut self) {
        self.input.take_if(|input| {
            input.ends = true;
            input.unsent.is_empty()
        });
    }

    /// It is safe to cancel.
    pub async fn next(&mut self) -> Piece {
        while !self.exited {
            tokio::select! {
                biased;
                _ = self.child.wait() => self.exited = true,
                Some(()) = Input::flush(&mut self.input) => drop(self.input.take_if(|input| input.ends)),
                Some(lines) = self.output.read() => return Piece::Output(lines),
                Some(lines) = self.log.read() => return Piece::Log(lines),
            }
        }
        match self.output.drain().map(Piece::Output).or_else(|| self.log.drain().map(Piece::Log)) {
            Some(piece) => piece,
            None => Piece::Exit(self.child.wait().await),
        }
    }
}

/// How a program ended, in words; `None` for success.
pub fn describe_exit(status: &io::Result<ExitStatus>) -> Option<String> {
    match status.as_ref().map(|status| (status.code(), status.signal())) {
        Ok((Some(0), _)) => None,
        Ok((Some(code), _)) => Some(format!("exited with status {code}")),
        Ok((None, signal)) => Some(format!("was killed by signal {}", signal.unwrap_or_default())),
        Err(error) => Some(format!("was lost: {error}")),
    }
}

struct Input {
    pipe: Sender,
    unsent: VecDeque<u8>,
    ends: bool,
}

impl Input {
    fn new(pipe: PipeWriter) -> io::Result<Self> {
        ioctl_fionbio(&pipe, true)?;
        Ok(Self { pipe: Sender::from_owned_fd_unchecked(pipe.into())?, unsent: VecDeque::new(), ends: false })
    }

    fn send(&mut self, bytes: &[u8]) {
        let sent = if self.unsent.is_empty() { rustix::io::write(&self.pipe, bytes).unwrap_or(0) } else { 0 };
        self.unsent.extend(&bytes[sent..]);
    }

    /// `None` if there is nothing to write. A program need not read its input, so an error only drops the rest.
    async fn flush(input: &mut Option<Self>) -> Option<()> {
        let Self { pipe, unsent, .. } = input.as_mut().filter(|input| !input.unsent.is_empty())?;
        while !unsent.is_empty() {
            let written = pipe.write(unsent.as_slices().0).await.unwrap_or(unsent.len());
            unsent.drain(..written);
        }
        Some(())
    }
}

/// A pipe, cut at line ends so that a secret or a message is never split, unless a line is longer than `longest`.
struct Lines {
    pipe: Option<Receiver>,
    partial: Vec<u8>,
    longest: usize,
    /// Reads left after the exit. A full pipe takes four; a writer that escaped the kill must not keep us here.
    last_reads: u8,
}

impl Lines {
    fn new(pipe: Option<PipeReader>, longest: usize) -> io::Result<Self> {
        let register = |pipe: PipeReader| {
            ioctl_fionbio(&pipe, true)?;
            Receiver::from_owned_fd_unchecked(pipe.into())
        };
        Ok(Self { pipe: pipe.map(register).transpose()?, partial: Vec::new(), longest, last_reads: 128 })
    }

    /// `None` at the end of the stream.
    async fn read(&mut self) -> Option<String> {
        loop {
            let pipe = self.pipe.as_ref()?;
            pipe.readable().await.ok()?;
            match pipe.try_io(|| fill(pipe, &mut self.partial)) {
                Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
                read => return self.cut(read.unwrap_or(0)),
            }
        }
    }

    /// What can be read without waiting.
    fn drain(&mut self) -> Option<String> {
        self.last_reads = self.last_reads.checked_sub(1)?;
        let read = fill(self.pipe.as_ref()?, &mut self.partial);
        self.cut(read.unwrap_or(0))
    }

    fn cut(&mut self, read: usize) -> Option<String> {
        let fresh = self.partial.len() - read;
        let end = match self.partial[fresh..].iter().rposition(|byte| *byte == b'\n') {
            Some(newline) => fresh + newline + 1,
            None if read == 0 || self.partial.len() >= self.longest => self.partial.len(),
            None => return Some(String::new()),
        };
        if read == 0 {
            self.pipe = None;
        }
        let lines = String::from_utf8_lossy(&self.partial[..end]).into_owned();
        self.partial.drain(..end);
        (end > 0).then_some(lines)
    }
}

fn fill(pipe: &Receiver, buffer: &mut Vec<u8>) -> io::Result<usize> {
    let mut space = [std::mem::MaybeUninit::uninit(); READ_SIZE];
    let (read, _) = rustix::io::read(pipe, &mut space)?;
    buffer.extend_from_slice(read);
    Ok(read.len())
}
