//! The author of a change, and the one rule for when a person may be named.

use super::write::LoggedWrite;

/// Who made a change.
#[derive(Clone, Default)]
pub enum Author<'a> {
    Known(Actor<'a>),
    /// Newest first. The true author need not be among them, so there can be just one.
    Candidates(Vec<Actor<'a>>),
    #[default]
    Unknown,
}

/// Somebody who can have made a change.
#[derive(Clone, Copy)]
pub enum Actor<'a> {
    /// The user who sent this request.
    Requester(&'a LoggedWrite),
    /// The user who started a sync, whose requests are its controller's.
    SyncStarter(&'a str),
}

/// The logged requests that can have made a change.
#[derive(Clone, Default)]
pub struct RequestMatch<'a> {
    /// Oldest first.
    pub requests: Vec<&'a LoggedWrite>,
    /// The request that made it must be one of these.
    pub is_complete: bool,
}

impl<'a> Author<'a> {
    /// A person is named only if all the `actors` are that person, and `is_complete` says that the true author must be
    /// among them. They come oldest first.
    pub fn of(actors: impl DoubleEndedIterator<Item = Actor<'a>>, is_complete: bool) -> Self {
        let actors: Vec<_> = actors.rev().collect();
        let Some(&newest) = actors.first() else { return Self::Unknown };

        if is_complete && actors.iter().all(|actor| actor.person() == newest.person()) {
            return Self::Known(newest);
        }
        let mut seen = std::collections::HashSet::new();
        Self::Candidates(actors.into_iter().filter(|actor| seen.insert((actor.person(), actor.manager()))).collect())
    }

    pub fn is_known(&self) -> bool {
        matches!(self, Self::Known(_))
    }
}

impl<'a> Actor<'a> {
    /// The user, whom they impersonated, and the cloud's identity behind a shared username.
    pub fn person(self) -> (&'a str, Option<&'a str>, Option<&'a str>) {
        match self {
            Self::Requester(write) => (&write.user, write.impersonated.as_deref(), write.caller.as_deref()),
            Self::SyncStarter(user) => (user, None, None),
        }
    }

    pub fn manager(self) -> Option<&'a str> {
        match self {
            Self::Requester(write) => write.manager.as_deref(),
            Self::SyncStarter(_) => None,
        }
    }
}

impl<'a> RequestMatch<'a> {
    pub fn certain(request: &'a LoggedWrite) -> Self {
        Self { requests: vec![request], is_complete: true }
    }

    /// The request that made the change, if that is beyond doubt.
    pub fn sole_request(&self) -> Option<&'a LoggedWrite> {
        match self.requests[..] {
            [only] if self.is_complete => Some(only),
            _ => None,
        }
    }

    pub fn contains(&self, write: &LoggedWrite) -> bool {
        self.requests.iter().any(|own| std::ptr::eq(*own, write))
    }
}
