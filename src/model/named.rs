//! Gives a `name()` method to every enum that derives strum's `IntoStaticStr`. Flags and JSON use that name.

pub trait Named: Copy + Into<&'static str> {
    fn name(self) -> &'static str {
        self.into()
    }
}

impl<T: Copy + Into<&'static str>> Named for T {}
