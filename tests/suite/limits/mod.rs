//! No query and no client takes a server down.

mod clients;
mod queries;
