//! The outcome of a side read: something that is fetched to explain an object.

use super::problem::Problem;

pub type Reading<T> = Result<T, Miss>;

/// Why a side read found nothing. Only [`Miss::Absent`] says that the thing does not exist.
#[derive(Clone, Debug, PartialEq)]
pub enum Miss {
    Absent,
    /// This source cannot tell: it is a set of files, or a cluster that does not serve the type.
    OutOfReach,
    Forbidden(Problem),
    Failed(Problem),
}
