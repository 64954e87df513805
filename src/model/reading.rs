//! The result of fetching something that helps to explain an object, such as its Helm release or its autoscaler. Such a
//! read may fail without ending the run, so the result keeps "does not exist" apart from "could not be read".

use super::problem::Problem;

pub type Reading<T> = Result<T, Miss>;

/// Why a read returned nothing. Only [`Miss::Absent`] means that the thing does not exist.
#[derive(Clone, Debug, PartialEq)]
pub enum Miss {
    Absent,
    /// This source cannot tell: it is a set of files, or a cluster that does not serve the type.
    OutOfReach,
    Forbidden(Problem),
    Failed(Problem),
}
