//! The speeds of all comparisons, as bars.

use std::fmt::Write;

/// A comparison's title, and each contender's speed as a ratio to the first one's.
pub type Speeds = (String, Vec<(String, f64)>);

const ROW: usize = 18;
const LEFT: f64 = 220.0;
const WIDEST: f64 = 400.0;

pub fn draw(comparisons: &[Speeds]) -> String {
    let (mut body, mut y) = (String::new(), ROW);
    for (title, speeds) in comparisons {
        y += ROW;
        writeln!(
            body,
            r#"<text x="12" y="{y}" font-weight="bold">{}</text>"#,
            title.replace('`', "")
        )
        .unwrap();
        let fastest = speeds.iter().map(|(_, speed)| *speed).fold(1.0, f64::max);
        for (name, speed) in speeds {
            y += ROW;
            let fill = if name.contains("onceward") { "#1f6feb" } else { "#9aa4af" };
            let (name, width) = (name.replace('`', ""), speed / fastest * WIDEST);
            writeln!(
                body,
                r#"<text x="24" y="{y}">{name}</text><rect x="{LEFT}" y="{}" width="{width:.0}" height="13" fill="{fill}"/><text x="{:.0}" y="{y}">{speed:.2}</text>"#,
                y - 11,
                LEFT + width + 6.0
            )
            .unwrap();
        }
        y += ROW / 2;
    }
    format!(
        r##"<svg xmlns="http://www.w3.org/2000/svg" width="680" height="{}" font-family="sans-serif" font-size="12" fill="#1f2328">
<rect width="100%" height="100%" fill="#fff"/>
<text x="12" y="16">Speed, as a ratio to the first of each group. Longer is faster.</text>
{body}</svg>
"##,
        y + ROW / 2
    )
}
