//! Sending one batch until each message is accepted or rejected, or the receiver is given up on.

use super::Rejection;
use super::pace::{Backoff, Pace};
use crate::error::Failure;
use crate::transport::{Answer, Fate, Message, Transport};

/// After this many rejections and no acceptance, it may be the receiver that is at fault.
const SUSPECT: usize = 16;

pub struct Delivery<'a> {
    transport: &'a dyn Transport,
    batch: &'a [&'a Message],
    is_settled: Vec<bool>,
    /// Each with the place of its first message.
    rejections: Vec<(usize, Rejection)>,
    /// Whether the receiver has shown that it can take something.
    is_working: bool,
    /// Whether the user asked for these messages to be sent once more.
    is_retry: bool,
    /// How many times in a row the connection was cut.
    cuts: u32,
    /// Whether a failure was shown to come from what the batch holds.
    blames_content: bool,
}

/// What became of a batch.
pub struct Outcome {
    /// So many messages, from the first on, need not be sent again.
    pub settled: usize,
    /// Those among them that were not taken.
    pub rejections: Vec<Rejection>,
    pub failure: Option<Failure>,
}

impl<'a> Delivery<'a> {
    /// `probe` gives a message that the agent had no part in.
    pub fn run(
        transport: &'a dyn Transport,
        batch: &'a [&'a Message],
        probe: &dyn Fn() -> Option<Message>,
        is_retry: bool,
        pace: &mut Pace,
    ) -> Outcome {
        let mut delivery = Self {
            transport,
            batch,
            is_settled: vec![false; batch.len()],
            rejections: Vec::new(),
            is_working: false,
            is_retry,
            cuts: 0,
            blames_content: false,
        };
        let failure = delivery.settle(probe, pace).err();
        let settled = match delivery.is_working {
            true => delivery.is_settled.iter().take_while(|it| **it).count(),
            false => 0,
        };
        let kept = |(place, rejection)| (place < settled).then_some(rejection);
        Outcome {
            settled,
            rejections: delivery.rejections.into_iter().filter_map(kept).collect(),
            failure,
        }
    }

    fn settle(
        &mut self,
        probe: &dyn Fn() -> Option<Message>,
        pace: &mut Pace,
    ) -> Result<(), Failure> {
        let mut parts = vec![Vec::from_iter(0..self.batch.len())];
        let mut backoff = Backoff::new();
        while let Some(mut part) = parts.pop() {
            if part.is_empty() {
                continue;
            }
            let messages: Vec<_> = part.iter().map(|&place| self.batch[place]).collect();
            let answer = match self.transport.send(&messages) {
                Err(failure) if self.is_content_to_blame(&failure, part.len(), probe) => {
                    Ok(Answer::Refused(failure.reason))
                }
                Ok(Answer::Spoiled(reason)) if self.is_retry || part.len() == 1 => {
                    Ok(Answer::Refused(reason))
                }
                Ok(Answer::Spoiled(reason)) => {
                    self.test_receiver(probe)?;
                    Ok(Answer::Spoiled(reason))
                }
                answer => answer,
            };
            if answer.is_ok() {
                self.cuts = 0;
            }
            let failure = match answer {
                // Halving finds what is at fault in a few requests, and lets the rest through.
                Ok(Answer::Refused(_)) if part.len() > 1 => {
                    parts.extend([part.split_off(part.len() / 2), part]);
                    continue;
                }
                Ok(answer) => self.take(answer, &part),
                Err(failure) => Some(failure),
            };
            let sent = part.len();
            part.retain(|&place| !self.is_settled[place]);
            if part.len() < sent {
                backoff = Backoff::new();
            }
            if let Some(failure) = failure
                && !backoff
                    .retry(&failure)
                    .is_some_and(|delay| pace.wait(delay))
            {
                return Err(failure);
            }
            parts.push(part);
            if self.rejections.len() >= SUSPECT.min(self.batch.len()) && !self.is_working {
                self.test_receiver(probe)?;
            }
        }
        Ok(())
    }

    /// A 403 or a cut connection may mean that the sender is unwelcome, or only this request.
    /// It is the request if the receiver takes the probe. One cut may be chance, so it takes two.
    fn is_content_to_blame(
        &mut self,
        failure: &Failure,
        messages: usize,
        probe: &dyn Fn() -> Option<Message>,
    ) -> bool {
        if !failure.may_be_content {
            self.cuts = 0;
            return false;
        }
        if self.blames_content && messages > 1 {
            return true;
        }
        self.cuts += 1;
        if failure.is_passing && self.cuts < 2 {
            return false;
        }
        self.blames_content = match probe().map(|probe| self.transport.send(&[&probe])) {
            Some(Ok(Answer::Accepted)) => true,
            Some(Ok(Answer::Each(fates))) => matches!(fates[..], [Fate::Accepted]),
            _ => false,
        };
        self.is_working |= self.blames_content;
        self.blames_content
    }

    /// Notes what the answer settles, and gives the reason why the rest has to wait.
    fn take(&mut self, answer: Answer, part: &[usize]) -> Option<Failure> {
        let fates = match answer {
            Answer::Each(fates) => fates,
            Answer::Accepted => vec![Fate::Accepted; part.len()],
            Answer::Refused(reason) => vec![Fate::Rejected(reason)],
            Answer::Spoiled(reason) => {
                let reason = format!("{reason}; it may have stored some of them");
                self.reject(part, part.len() as u64, reason);
                vec![Fate::Accepted; part.len()]
            }
            Answer::Dropped(count, reason) => {
                self.reject(part, count.min(part.len() as u64), reason);
                vec![Fate::Accepted; part.len()]
            }
        };
        let mut failure = None;
        for (&place, fate) in part.iter().zip(fates) {
            self.is_settled[place] = matches!(fate, Fate::Accepted | Fate::Rejected(_));
            match fate {
                Fate::Accepted => self.is_working = true,
                Fate::Rejected(reason) => self.reject(&[place], 1, reason),
                Fate::Unread => {}
                Fate::Failed(cause) => failure = failure.or(Some(cause)),
            }
        }
        failure
    }

    fn reject(&mut self, places: &[usize], count: u64, reason: String) {
        let ids = places.iter().map(|&it| self.batch[it].id.clone()).collect();
        self.rejections
            .push((places[0], Rejection { ids, count, reason }));
    }

    /// A receiver that is set up wrongly rejects everything. Its events stay due, and go by
    /// themselves once it is mended.
    fn test_receiver(&mut self, probe: &dyn Fn() -> Option<Message>) -> Result<(), Failure> {
        let answer = probe().map(|probe| self.transport.send(&[&probe]));
        let reason = match answer.transpose()? {
            Some(Answer::Refused(reason) | Answer::Spoiled(reason)) => Some(reason),
            Some(Answer::Each(mut fates)) => match fates.pop() {
                Some(Fate::Rejected(reason)) => Some(reason),
                Some(Fate::Failed(failure)) => return Err(failure),
                _ => None,
            },
            _ => None,
        };
        self.is_working = reason.is_none();
        reason.map_or(Ok(()), |reason| {
            Err(Failure::new(
                format!("it rejects everything: {reason}"),
                false,
            ))
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;
    use std::sync::Mutex;

    use super::*;
    use crate::format::{MessageKind, Severity};

    /// Fails at random, answers in every protocol's way, and never takes a message marked as bad.
    struct Moody(Mutex<(fastrand::Rng, BTreeSet<String>)>);

    impl Transport for Moody {
        fn send(&self, batch: &[&Message]) -> Result<Answer, Failure> {
            let (random, taken) = &mut *self.0.lock().unwrap();
            let down = Failure::new("down".into(), false);
            let is_bad = |message: &&Message| message.body == b"bad";
            let (mood, read) = (random.u8(..20), random.usize(1..=batch.len()));
            let fate = |(place, message): (usize, &&Message)| match mood {
                1..5 if place >= read => Fate::Unread,
                5 if random.bool() => Fate::Failed(down.clone()),
                _ if is_bad(message) => Fate::Rejected("bad".into()),
                _ => {
                    taken.insert(message.id.clone());
                    Fate::Accepted
                }
            };
            match mood {
                0 => Err(down),
                18.. if batch.iter().any(is_bad) => Err(Failure {
                    may_be_content: true,
                    ..down
                }),
                10.. if batch.iter().any(is_bad) => Ok(Answer::Refused("bad".into())),
                _ => Ok(Answer::Each(batch.iter().enumerate().map(fate).collect())),
            }
        }
    }

    fn message(id: usize, is_bad: bool) -> Message {
        Message {
            id: id.to_string(),
            kind: MessageKind::Event,
            time: jiff::Timestamp::UNIX_EPOCH,
            host: String::new(),
            stream: String::new(),
            severity: Severity::Info,
            body: if is_bad { b"bad".into() } else { Vec::new() },
        }
    }

    #[test]
    fn whatever_the_receiver_does_each_message_is_taken_or_reported_once() {
        for seed in 0..500 {
            let mut random = fastrand::Rng::with_seed(seed);
            let share = random.u8(..=10);
            let messages: Vec<_> = (0..random.usize(1..50))
                .map(|id| message(id, random.u8(..10) < share))
                .collect();
            let receiver = Moody(Mutex::new((random, BTreeSet::new())));
            let (mut left, mut reported) = (Vec::from_iter(&messages), Vec::new());
            while !left.is_empty() {
                let probe = || Some(message(usize::MAX, false));
                let outcome = Delivery::run(&receiver, &left, &probe, false, &mut Pace::default());
                assert_eq!(outcome.failure.is_none(), outcome.settled == left.len());
                reported.extend(outcome.rejections.into_iter().flat_map(|it| it.ids));
                left.drain(..outcome.settled);
            }
            let taken = receiver.0.into_inner().unwrap().1;
            for Message { id, body, .. } in &messages {
                let reports = reported.iter().filter(|it| *it == id).count();
                let expected = (body.is_empty(), usize::from(!body.is_empty()));
                assert_eq!((taken.contains(id), reports), expected, "seed {seed}, {id}");
            }
        }
    }
}
