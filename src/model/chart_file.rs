//! The file of a Helm chart that a manifest came from. `helm template` names it in a comment before each document.

use std::sync::Arc;

const COMMENT: &[u8] = b"# Source: ";

#[derive(Clone, Debug, PartialEq)]
pub struct ChartFile {
    /// The name of the outermost chart.
    pub chart: Arc<str>,
    /// Within that chart, such as `templates/web.yaml`.
    pub path: Arc<str>,
    /// It is in the `crds/` folder of that chart or of a subchart, and so is no template.
    pub is_in_crds: bool,
}

impl ChartFile {
    /// Reads a line such as `# Source: shop/charts/redis/templates/service.yaml`.
    pub fn of_comment(line: &[u8]) -> Option<Self> {
        let path = std::str::from_utf8(line.trim_ascii().strip_prefix(COMMENT)?).ok()?;
        let (chart, path) = path.split_once('/')?;

        let mut rest = path;
        while let Some(subchart) = rest.strip_prefix("charts/") {
            rest = subchart.split_once('/')?.1;
        }

        let is_in_crds = rest.starts_with("crds/");
        (is_in_crds || rest.starts_with("templates/")).then(|| Self {
            chart: chart.into(),
            path: path.into(),
            is_in_crds,
        })
    }
}

#[test]
fn only_the_top_folder_of_a_chart_or_subchart_counts() {
    let table = [
        ("# Source: shop/templates/web.yaml\r\n", Some(false)),
        ("# Source: shop/templates/crds/widget.yaml", Some(false)),
        ("# Source: shop/charts/crds/templates/widget.yaml", Some(false)),
        ("# Source: shop/crds/widget.yaml", Some(true)),
        ("# Source: shop/charts/a/charts/b/crds/v1/widget.yaml", Some(true)),
        ("# Source: https://example.com/crds/widget.yaml", None),
        ("# shop/crds/widget.yaml", None),
    ];
    for (line, is_in_crds) in table {
        let found = ChartFile::of_comment(line.as_bytes()).map(|file| (file.chart, file.is_in_crds));
        assert_eq!(found, is_in_crds.map(|is_in_crds| ("shop".into(), is_in_crds)), "{line}");
    }
}
