//! The ways in which ClickHouse Keeper differs from ZooKeeper on the wire.

pub const CONNECTION_LOSS: i32 = -4;
pub const OPERATION_TIMEOUT: i32 = -7;
const EXISTS: i32 = 3;
const GET_DATA: i32 = 4;
const MULTI: i32 = 14;
const CREATE2: i32 = 15;
pub const MULTI_READ: i32 = 22;
/// What every Keeper answers.
const KNOWN: &[i32] = &[1, 2, 3, 4, 5, 6, 7, 8, 9, 11, 12, 13, 14, 22, 100, -11];
/// What came with Create2.
const RECENT: &[i32] = &[CREATE2, 17, 18, 101, 105, 106];
const STAT_BYTES: usize = 68;
const ITEM_HEADER_BYTES: usize = 9;

pub fn int(bytes: &[u8], at: usize) -> i32 {
    i32::from_be_bytes(bytes[at..at + 4].try_into().unwrap())
}

/// The offset after the string or buffer at `at`.
fn skip(bytes: &[u8], at: usize) -> usize {
    at + 4 + int(bytes, at).max(0) as usize
}

/// A request that asks whether the root exists, with no watch.
pub fn exists_request(xid: i32) -> Vec<u8> {
    [&xid.to_be_bytes()[..], &EXISTS.to_be_bytes(), &1_i32.to_be_bytes(), b"/\0"].concat()
}

/// Keeper never resumes a session, and takes a handshake of another length for a four-letter word.
pub fn forget_session(handshake: &mut [u8]) -> bool {
    handshake[16..24].fill(0);
    matches!(handshake.len(), 44 | 45)
}

/// Whether Keeper would hang up on this request.
pub fn refuses(request: &[u8], is_recent: bool) -> bool {
    let opcode = int(request, 4);
    if is_recent {
        return !KNOWN.contains(&opcode) && !RECENT.contains(&opcode);
    }
    let mut at = 8;
    while opcode == MULTI && request[at + 4] == 0 {
        if int(request, at) == CREATE2 {
            return true;
        }
        // The rest are a path and a version, with data between them for a set.
        let after_path = skip(request, at + ITEM_HEADER_BYTES);
        at = if int(request, at) == 5 { skip(request, after_path) } else { after_path } + 4;
    }
    !KNOWN.contains(&opcode)
}

/// Points reads of `/keeper/…` at the stand-in nodes under `root`, which has the same length.
pub fn redirect_system_nodes(request: &mut [u8], root: &str) {
    if matches!(int(request, 4), GET_DATA | MULTI_READ)
        && let Some(at) = request.windows(8).rposition(|window| window == b"/keeper/")
    {
        request[at..at + root.len()].copy_from_slice(root.as_bytes());
    }
}

pub fn item_types(multi_read: &[u8]) -> Vec<i32> {
    let (mut types, mut at) = (Vec::new(), 8);
    while multi_read[at + 4] == 0 {
        types.push(int(multi_read, at));
        at = skip(multi_read, at + ITEM_HEADER_BYTES) + 1;
    }
    types
}

/// A failed item keeps its own type and has no body.
pub fn reframe(reply: &[u8], types: &[i32]) -> Vec<u8> {
    if int(reply, 12) != 0 {
        return reply.to_vec();
    }
    let (mut out, mut at) = (reply[..16].to_vec(), 16);
    for own_type in types {
        let body = at + ITEM_HEADER_BYTES;
        let end = match int(reply, at) {
            -1 => {
                out.extend([&own_type.to_be_bytes()[..], &[0], &reply[body..body + 4]].concat());
                at = body + 4;
                continue;
            }
            GET_DATA => skip(reply, body) + STAT_BYTES,
            _ => (0..int(reply, body)).fold(body + 4, |at, _| skip(reply, at)),
        };
        out.extend(&reply[at..end]);
        at = end;
    }
    out.extend(&reply[at..]);
    out
}
