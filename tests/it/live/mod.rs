//! Tests against a real control plane and real kubectl. Those named `any_version` also run on the oldest server.

mod agreement;
mod aim;
mod all_kinds;
mod connect;
mod credentials;
mod deployers;
mod drift;
mod fix;
mod gate;
mod histories;
mod kustomize;
mod lists;
mod origin;
mod plan;
mod reading;
mod reads;
mod release;
mod round_trips;
mod safety;
mod scan;
mod show;
mod stories;
mod timelines;
mod trial;
mod watch;
mod why;
