//! Views of indented trees, such as accessibility snapshots.

use serde_json::json;

use super::checked_view;
use crate::support::{Home, StdioProxy};

#[test]
fn a_tree_shows_its_top_levels_and_a_match_shows_its_ancestors() {
    let row = |index: usize| {
        format!(
            "    - row [ref=r{index}]:\n      - cell \"item {index}\" [ref=c{index}]\n      - button \"Buy\" [ref=b{index}]\n"
        )
    };
    let tree = format!(
        "- main [ref=m]:\n  - table [ref=t]:\n{}  - textbox \"Find\" [ref=f]\n",
        (0..1000).map(row).collect::<String>()
    );
    let home = Home::new();
    let mut proxy = StdioProxy::start(&home, &[]);
    let parts = ["2-3002:  - table [ref=t]: (1,000 children)", "3003:  - textbox \"Find\"", "button ×1,000"];
    let view = checked_view(&mut proxy, &tree, &parts);
    for query in [json!({"grep": "item 700\"", "context": 1}), json!({"search": "item 700", "limit": 1})] {
        let found = proxy.read(&view.handle(), query).data;
        assert!(
            found.starts_with(
                "1- - main [ref=m]:\n2-   - table [ref=t]:\n2103-     - row [ref=r700]:\n2104: "
            ),
            "{found}"
        );
    }
}
