//! The names of the functions that `rewrite` has code for.

use super::definition::{Family, InFrame, LambdaUse, Special};

pub(super) static FAMILY: Family = Family::Specials(&[
    ("now current_timestamp", Special::Now),
    ("now64", Special::Now64),
    ("today current_date", Special::Today),
    ("yesterday", Special::Yesterday),
    ("hostName FQDN displayName", Special::HostName),
    ("currentDatabase", Special::CurrentDatabase),
    ("timezone serverTimezone", Special::Timezone),
    ("version", Special::Version),
    ("revision", Special::Revision),
    ("currentUser", Special::CurrentUser),
    ("getMacro", Special::GetMacro),
    ("if", Special::If),
    ("multiIf", Special::MultiIf),
    ("and", Special::And),
    ("or", Special::Or),
    ("cast", Special::Cast),
    ("toNullable", Special::ToNullable),
    ("array", Special::Array),
    ("tuple", Special::Tuple),
    ("arrayMap", Special::OverArrays(LambdaUse::Map)),
    ("arrayFilter", Special::OverArrays(LambdaUse::Filter)),
    ("arrayExists", Special::OverArrays(LambdaUse::Exists)),
    ("arrayAll", Special::OverArrays(LambdaUse::All)),
    ("arrayCount", Special::OverArrays(LambdaUse::Count)),
    ("mapFilter", Special::OverMap(LambdaUse::Filter)),
    ("mapExists", Special::OverMap(LambdaUse::Exists)),
    ("lagInFrame", Special::InFrame(InFrame::Lag)),
    ("leadInFrame", Special::InFrame(InFrame::Lead)),
]);
