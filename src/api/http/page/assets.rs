//! The style sheet, the script and the icons, which are part of the program.

use axum::Router;
use axum::http::header;
use axum::routing::get;

use super::parts::Tone;

const STYLE: &str = concat!(
    include_str!("../../templates/assets/base.css"),
    include_str!("../../templates/assets/overview.css"),
    include_str!("../../templates/assets/target.css"),
    include_str!("../../templates/assets/forms.css"),
    include_str!("../../templates/assets/picture.css"),
);
const SCRIPT: &str = include_str!("../../templates/assets/page.js");

pub fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    let serve = |kind: &'static str, text: &'static str| get(async move || ([(header::CONTENT_TYPE, kind)], text));
    let router = Router::new()
        .route("/assets/page.css", serve("text/css; charset=utf-8", STYLE))
        .route("/assets/page.js", serve("text/javascript; charset=utf-8", SCRIPT));
    Tone::ALL.iter().fold(router, |router, &tone| {
        let answer = async move || ([(header::CONTENT_TYPE, "image/svg+xml")], tab_icon(tone));
        router.route(&format!("/assets/{tone}.svg"), get(answer))
    })
}

fn tab_icon(tone: Tone) -> String {
    let colour = match tone {
        Tone::Bad => "#dc3545",
        Tone::Caution => "#d98a06",
        Tone::Unknown | Tone::Plain => "#7d8797",
        Tone::Busy => "#2f7ae5",
        Tone::Good => "#1a9a5b",
    };
    format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 16 16'><circle cx='8' cy='8' r='8' fill='{colour}'/>\
         <path d='{}' fill='none' stroke='#fff' stroke-width='1.8' stroke-linecap='round'/></svg>",
        tone.glyph()
    )
}
