//! The socket on which an agent sends notes: each line is one, and is answered `ok` or `error: WHY`.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};

use super::inquiry;
use crate::gate::{Caller, Gate, LONGEST_NOTE, NoteRefused};

/// Names the socket to the command.
pub const VARIABLE: &str = "AIXGATE_SOCKET";
/// Where the socket is on Linux.
pub const USUAL_SOCKET: &str = "/dev/aixgate.sock";
const MOST_CONNECTIONS: usize = 32;

/// Takes notes for as long as this process lives.
pub fn serve(
    listener: UnixListener,
    gate: Arc<Gate>,
    caller_of: impl Fn(&UnixStream) -> io::Result<Arc<Caller>> + Send + 'static,
) -> io::Result<()> {
    let connections = Arc::new(());
    let admit = move |mut stream: UnixStream| {
        if Arc::strong_count(&connections) > MOST_CONNECTIONS {
            // `writeln!` would send it in pieces, and a reader could get only the first.
            let refusal = format!("error: {MOST_CONNECTIONS} connections are open\n");
            return stream.write_all(refusal.as_bytes());
        }
        let (by, gate, counted) = (caller_of(&stream)?, gate.clone(), connections.clone());
        spawn(move || {
            let mut input = BufReader::new(&stream);
            let _ = if input
                .fill_buf()
                .is_ok_and(|it| it.first() == Some(&inquiry::OPENING))
            {
                input.consume(1);
                inquiry::answer(input, &stream, &gate)
            } else {
                converse(input, &stream, |it| gate.note(&by, it))
            };
            drop(counted);
        })
    };
    spawn(move || {
        for stream in listener.incoming().map_while(Result::ok) {
            let _ = admit(stream);
        }
    })
}

fn spawn(work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    let thread = std::thread::Builder::new().name("notes".into());
    thread.spawn(work).map(drop)
}

/// Ends at the first refusal, so that the rest of a long line is not taken for a note.
pub fn converse(
    mut input: impl BufRead,
    mut output: impl Write,
    mut take: impl FnMut(&str) -> Result<(), NoteRefused>,
) -> io::Result<()> {
    // One more than fits, with a CRLF.
    let longest_line = LONGEST_NOTE as u64 + 3;
    loop {
        let mut line = Vec::new();
        if (&mut input)
            .take(longest_line)
            .read_until(b'\n', &mut line)?
            == 0
        {
            return Ok(());
        }
        let line = String::from_utf8_lossy(&line);
        match take(line.lines().next().unwrap_or_default()) {
            // A sender need not wait for its answers.
            Ok(()) => drop(output.write_all(b"ok\n")),
            Err(refusal) => return output.write_all(format!("error: {refusal}\n").as_bytes()),
        }
    }
}

/// Returns once the note is recorded, so that it labels all that the caller does next.
pub fn send(socket: &Path, text: &str) -> Result<()> {
    let mut stream = UnixStream::connect(socket)
        .with_context(|| format!("cannot reach the session at {}", socket.display()))?;
    // If this is cut short, the answer says why.
    let _ = stream.write_all((text.replace(['\r', '\n'], " ") + "\n").as_bytes());
    let mut answer = String::new();
    BufReader::new(stream).read_line(&mut answer)?;
    match answer.trim_end() {
        "ok" => Ok(()),
        other => bail!(
            "the note was refused: {}",
            other.trim_start_matches("error: ")
        ),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn conversation(input: &[u8]) -> (Vec<String>, String) {
        let (mut notes, mut answers) = (Vec::new(), Vec::new());
        let take = |note: &str| match note.len() {
            ..=LONGEST_NOTE => {
                notes.push(note.to_owned());
                Ok(())
            }
            _ => Err(NoteRefused::TooLong),
        };
        converse(input, &mut answers, take).unwrap();
        (notes, String::from_utf8(answers).unwrap())
    }

    #[test]
    fn any_line_ending_or_none_ends_a_note() {
        let (notes, answers) = conversation(b"one\r\n\ntw\xffo");
        assert_eq!(notes, ["one", "", "tw\u{fffd}o"]);
        assert_eq!(answers, "ok\nok\nok\n");
    }

    #[test]
    fn no_part_of_a_line_past_the_limit_is_a_note() {
        let line = |length| "x".repeat(length) + "\r\nnext\n";
        assert_eq!(conversation(line(LONGEST_NOTE).as_bytes()).0.len(), 2);
        for length in [LONGEST_NOTE + 1, LONGEST_NOTE + 2, 100_000] {
            let (notes, answers) = conversation(line(length).as_bytes());
            assert!(notes.is_empty() && answers.starts_with("error: a note may have"));
        }
    }
}
