//! Shortens the name of an image without losing its tag.

use unicode_width::UnicodeWidthStr;

use crate::render::printer::cut;

/// As many as `docker images` shows.
const DIGEST_DIGITS: usize = 12;

/// Whether the text looks like `NAME:TAG` or `NAME@DIGEST`, perhaps after a flag or in quotes.
pub fn is_image(text: &str) -> bool {
    let text = text.trim_matches('"');
    let has_ordinary_characters = text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/:@=".contains(&byte));
    has_ordinary_characters && !text.contains("://") && last_part(text).contains(':')
}

/// The name without its registry and folders.
fn last_part(image: &str) -> &str {
    image.rsplit('/').next().unwrap_or(image)
}

pub fn with_short_digest(image: &str) -> String {
    match image.split_once("@sha256:") {
        Some((name, digest)) if digest.len() > DIGEST_DIGITS + 1 => {
            format!("{name}@sha256:{}", cut(digest, DIGEST_DIGITS + 1))
        }
        _ => image.into(),
    }
}

/// A value within `room` columns. An image loses its digest and then its start, and keeps its tag even with no room.
pub fn shortened(text: &str, room: usize) -> String {
    if text.width() <= room || !is_image(text) {
        return cut(text, room);
    }

    let mut image = with_short_digest(text);
    if let Some((tagged, _digest)) = text.split_once('@').filter(|(name, _)| last_part(name).contains(':'))
        && image.width() > room
    {
        image = format!("{tagged}@…");
    }
    if image.width() <= room {
        return image;
    }

    let tag = image.rsplit(':').next().unwrap_or_default();
    let kept = room.saturating_sub(1).max(tag.width() + 1);
    let dropped = image.chars().count().saturating_sub(kept);
    ['…'].into_iter().chain(image.chars().skip(dropped)).collect()
}

#[test]
fn an_image_keeps_its_tag_and_other_text_its_start() {
    let pinned = format!("registry.example.com/shop/web:1.27@sha256:{}", "ab".repeat(32));
    let table = [
        ("registry.example.com/shop/web:1.27", 14, "…shop/web:1.27"),
        ("registry.example.com/web:2026-01-01-release", 8, "…:2026-01-01-release"),
        (&pinned, 60, "registry.example.com/shop/web:1.27@sha256:abababababab…"),
        (&pinned, 16, "…shop/web:1.27@…"),
        ("https://example.com/a:b/c:d", 14, "https://examp…"),
    ];
    for (text, room, expected) in table {
        assert_eq!(shortened(text, room), expected);
    }
}
