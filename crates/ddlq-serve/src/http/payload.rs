//! A response's bytes, counted against the limits while they are written.

use std::io::{self, BufWriter, Write};

use bytes::Bytes;

use crate::error::QueryError;
use crate::result::Reservation;
use crate::turn::Turn;

const CHUNK_BYTES: usize = 64 << 10;

pub(super) struct Payload {
    /// In pieces, since one buffer would be copied each time it grows.
    pub(super) chunks: Vec<Bytes>,
    pub(super) reservation: Reservation,
}

impl Payload {
    /// All that `write` writes. It fails past the limits, and once the turn is abandoned.
    pub(super) fn of(
        turn: &Turn,
        write: impl FnOnce(&mut (dyn Write + Send)) -> io::Result<()>,
    ) -> Result<Self, QueryError> {
        let payload = Self { chunks: Vec::new(), reservation: turn.service().empty_reservation() };
        let mut writer = Writer { turn, payload, refusal: None };
        let mut buffered = BufWriter::with_capacity(CHUNK_BYTES, &mut writer);
        let written = write(&mut buffered).and_then(|()| buffered.flush());
        drop(buffered);
        match (writer.refusal, written) {
            (Some(refusal), _) => Err(refusal),
            (None, Err(error)) => Err(ddlq_sql::Error::Query(error.to_string()).into()),
            (None, Ok(())) => Ok(writer.payload),
        }
    }

    pub(super) fn bytes(&self) -> usize {
        self.reservation.bytes()
    }
}

struct Writer<'a> {
    turn: &'a Turn,
    payload: Payload,
    /// Kept here, since encoders wrap an I/O error in their own.
    refusal: Option<QueryError>,
}

impl Writer<'_> {
    fn add(&mut self, chunk: &[u8]) -> Result<(), QueryError> {
        self.turn.budget.check().map_err(ddlq_sql::Error::from)?;
        let limits = self.turn.service().limits();
        if self.payload.bytes() + chunk.len() > limits.result_bytes {
            return Err(QueryError::ResultTooLarge(limits));
        }
        self.payload.reservation.grow(chunk.len())?;
        self.payload.chunks.push(Bytes::copy_from_slice(chunk));
        Ok(())
    }
}

impl Write for Writer<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let chunk = &bytes[..bytes.len().min(CHUNK_BYTES)];
        if let Err(refusal) = self.add(chunk) {
            self.refusal.get_or_insert(refusal);
            return Err(io::Error::other("the result is refused"));
        }
        Ok(chunk.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
