//! The apply engine's tests. They are compiled into the library, whose items are private, and live outside `src`
//! because some of them run kubectl. Each table is checked against the engine, and in a live test against the server.

mod foresee;
mod histories;
mod samples;
mod server;
mod stored;
mod support;
mod three_way;
