//! [`ByteSet`], a table of the bytes that a name or a value may have. Each printed path and value is tested against
//! one, and a table is several times as quick as a chain of comparisons.

/// The ASCII letters and digits, and some other bytes.
pub struct ByteSet([bool; 256]);

impl ByteSet {
    pub const fn alphanumeric_and(others: &[u8]) -> Self {
        let mut members = [false; 256];

        let mut byte = 0;
        while byte < members.len() {
            members[byte] = (byte as u8).is_ascii_alphanumeric();
            byte += 1;
        }
        let mut position = 0;
        while position < others.len() {
            members[others[position] as usize] = true;
            position += 1;
        }
        Self(members)
    }

    pub fn has_all_of(&self, text: &str) -> bool {
        text.bytes().all(|byte| self.0[usize::from(byte)])
    }
}

#[test]
fn it_has_letters_digits_and_the_named_bytes() {
    let set = ByteSet::alphanumeric_and(b"-_");
    assert!(set.has_all_of("aZ09-_"));
    assert!(["a.b", "a b", "é"].iter().all(|text| !set.has_all_of(text)));
}
