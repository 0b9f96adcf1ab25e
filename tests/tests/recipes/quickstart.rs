use ration_tests::Upstream;

use crate::site::{Site, until_limited};

#[test]
fn each_user_gets_three_and_so_do_all_who_give_no_name() {
    let site = Site::with_rules("quickstart", "quickstart.yaml", Upstream::start());
    for user in ["al", "bo", ""] {
        let (admitted, denial) = until_limited(|_| site.envoy.get("/").header("x-user", user));
        assert_eq!((admitted, denial.header("x-ratelimit-remaining")), (3, Some("0")), "{user:?}");
    }
    assert_eq!(until_limited(|_| site.envoy.get("/")).0, 3);
}
