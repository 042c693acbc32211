//! HTTP's own compression, as `Content-Encoding` names it.

use std::io::{self, Read, Write};

use flate2::Compression;
use flate2::read::{MultiGzDecoder, ZlibDecoder};
use flate2::write::{GzEncoder, ZlibEncoder};
use lz4_flex::frame::{FrameDecoder, FrameEncoder};

/// A zstd frame says how much memory its reader needs. This allows 8 MiB.
const MAX_ZSTD_WINDOW_LOG: u32 = 23;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Encoding {
    Zstd,
    Lz4,
    Gzip,
    Deflate,
}

impl Encoding {
    /// Best first.
    const ALL: [Self; 4] = [Self::Zstd, Self::Lz4, Self::Gzip, Self::Deflate];

    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Zstd => "zstd",
            Self::Lz4 => "lz4",
            Self::Gzip => "gzip",
            Self::Deflate => "deflate",
        }
    }

    pub(super) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|encoding| encoding.name().eq_ignore_ascii_case(name.trim()))
    }

    /// `offers` is an `Accept-Encoding` header, in which a weight of 0 is a refusal.
    pub(super) fn best_of(offers: &str) -> Option<Self> {
        let mut accepted = Vec::new();
        for offer in offers.split(',') {
            let (name, weight) = offer.split_once(';').unwrap_or((offer, ""));
            if weight.trim().trim_start_matches("q=").parse() != Ok(0.0) {
                accepted.extend(Self::named(name));
            }
        }
        Self::ALL.into_iter().find(|encoding| accepted.contains(encoding))
    }

    pub(super) fn decoder(self, bytes: &[u8]) -> io::Result<Box<dyn Read + '_>> {
        Ok(match self {
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(bytes)?;
                decoder.window_log_max(MAX_ZSTD_WINDOW_LOG)?;
                Box::new(decoder)
            }
            Self::Lz4 => Box::new(FrameDecoder::new(bytes)),
            Self::Gzip => Box::new(MultiGzDecoder::new(bytes)),
            Self::Deflate => Box::new(ZlibDecoder::new(bytes)),
        })
    }

    /// Compresses into `out` all that `write` writes.
    pub(super) fn encode(
        self,
        out: impl Write,
        write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        match self {
            Self::Zstd => {
                let mut encoder = zstd::Encoder::new(out, 1)?;
                write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Lz4 => {
                let mut encoder = FrameEncoder::new(out);
                write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Gzip => {
                let mut encoder = GzEncoder::new(out, Compression::fast());
                write(&mut encoder)?;
                encoder.finish()?;
            }
            Self::Deflate => {
                let mut encoder = ZlibEncoder::new(out, Compression::fast());
                write(&mut encoder)?;
                encoder.finish()?;
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_offer_that_is_not_refused_is_taken() {
        assert_eq!(Encoding::best_of("deflate, GZIP;q=0.5, br, zstd; q=0"), Some(Encoding::Gzip));
        assert_eq!(Encoding::best_of("identity, br"), None);
    }
}
