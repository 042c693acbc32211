//! One module for each command.

pub mod check;
pub mod doctor;
pub mod dump;
pub mod query;
pub mod record;
pub mod repair;
pub mod replay;
pub mod serve;
pub mod shell;
pub mod submit;
pub mod wait;
pub mod worker;
