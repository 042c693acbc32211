//! ClickHouse's own compression, which `compress=1` and `decompress=1` ask for. The Go and Java drivers use it.
//!
//! A block is a checksum of the rest, a byte for the method, its size from that byte on, its size when decompressed, and then
//! its data. Numbers are little-endian.

use ddlq_protocol::codes;

use super::failure::Failure;
use super::request::check_size;

const CHECKSUM_BYTES: usize = 16;
const HEADER_BYTES: usize = 9;

const NONE: u8 = 0x02;
const LZ4: u8 = 0x82;
const ZSTD: u8 = 0x90;

/// One block, with LZ4.
pub(super) fn compress(plain: &[u8]) -> Vec<u8> {
    let data = lz4_flex::block::compress(plain);
    let size = |bytes: usize| (bytes as u32).to_le_bytes();
    let block = [&[LZ4][..], &size(HEADER_BYTES + data.len()), &size(plain.len()), &data].concat();
    [&checksum(&block)[..], &block].concat()
}

pub(super) fn decompress(mut blocks: &[u8]) -> Result<Vec<u8>, Failure> {
    let damaged =
        || Failure::new(codes::CANNOT_DECOMPRESS, "the body is not in compressed blocks; leave out decompress=1");
    let mut plain = Vec::new();
    while !blocks.is_empty() {
        let block = Block::take_from(&mut blocks).ok_or_else(damaged)?;
        check_size(plain.len().saturating_add(block.plain_bytes))?;
        let data = match block.method {
            NONE => Some(block.data.to_vec()),
            LZ4 => lz4_flex::block::decompress(block.data, block.plain_bytes).ok(),
            ZSTD => zstd::bulk::decompress(block.data, block.plain_bytes).ok(),
            _ => {
                return Err(Failure::new(
                    codes::UNKNOWN_COMPRESSION_METHOD,
                    "a block's method is unknown; use LZ4 or ZSTD",
                ));
            }
        };
        plain.extend(data.filter(|data| data.len() == block.plain_bytes).ok_or_else(damaged)?);
    }
    Ok(plain)
}

struct Block<'a> {
    method: u8,
    plain_bytes: usize,
    data: &'a [u8],
}

impl<'a> Block<'a> {
    /// `None` if it is cut short or its checksum is wrong.
    fn take_from(bytes: &mut &'a [u8]) -> Option<Self> {
        let (expected, rest) = bytes.split_first_chunk::<CHECKSUM_BYTES>()?;
        let size_at = |at: usize| Some(u32::from_le_bytes(*rest.get(at..)?.first_chunk()?) as usize);
        let (block, after) = rest.split_at_checked(size_at(1)?)?;
        *bytes = after;
        let data = block.get(HEADER_BYTES..).filter(|_| checksum(block) == *expected)?;
        Some(Self { method: block[0], plain_bytes: size_at(5)?, data })
    }
}

/// CityHash 1.0.2. The crate has the two halves the other way round.
fn checksum(block: &[u8]) -> [u8; CHECKSUM_BYTES] {
    cityhash_rs::cityhash_102_128(block).rotate_right(64).to_le_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn blocks_come_back_whole_or_are_refused() {
        let blocks = [compress(b"SELECT "), compress(b""), compress(&[b'1'; 500])].concat();
        assert_eq!(decompress(&blocks).unwrap().len(), 507);
        for at in 0..blocks.len() {
            let mut damaged = blocks.clone();
            damaged[at] ^= 0x40;
            assert!(decompress(&damaged).is_err(), "{at}");
        }
        assert_eq!(decompress(&compress(&vec![0; 8 << 20])).unwrap_err().code, codes::QUERY_IS_TOO_LARGE);
    }
}
