//! What is hidden.

mod credentials;
pub mod secrets;
mod secrets_live;
