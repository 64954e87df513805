//! The tests of `src/apply`. They are compiled into the library, whose items are private, and live outside `src`
//! because some of them run kubectl. Each table is checked against our code, and in a live test against the server.

mod client_side;
mod defaults;
mod random_applies;
mod random_manifests;
mod server;
mod support;
mod validation;
