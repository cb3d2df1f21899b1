"""The search follows the files and the server."""

import re
from functools import partial

from page_rig import Server, press, search
from playwright.sync_api import expect

from cogvec.workspace.home import Home

BOILER = "## Boiler\n\nThe boiler is serviced in October.\n"
FILLER = "## Garden\n\nTulips.\n\nRoses.\n\n"


def test_hits_cited_lines_and_filters_follow_an_edit(page, edit):
    edit({"home.md": BOILER})
    hits, cited = search(page, "boiler serviced"), page.locator(".cited")
    expect(hits.first).to_contain_text("home.md:3")
    edit({"home.md": f"{FILLER}{BOILER}\n## Tags\n\n#heating\n", "../blank/a.md": "Shed. #tools\n"})
    expect(hits.first).to_contain_text("home.md:9")
    expect(cited).to_have_attribute("data-line", "9")
    tags = page.get_by_label("Tag", exact=True)
    expect(tags).to_contain_text("heating")
    tags.select_option("tools")
    expect(hits).to_have_text([re.compile("blank/a.md")])
    expect(cited).to_contain_text("Shed.")


def test_enter_searches_again_and_an_old_hit_is_marked_where_it_is_now(page, edit):
    edit({"home.md": BOILER})
    page.route("**/v1/revision*", lambda route: route.fulfill(json={"revision": "unchanged"}))
    hits, cited = search(page, "boiler serviced"), page.locator(".cited")
    expect(cited).to_contain_text("October")
    page.wait_for_timeout(2_500)  # until the page has taken that revision in
    edit({"home.md": FILLER + BOILER})
    hits.first.click()
    expect(cited).to_have_attribute("data-line", "9")
    expect(hits.first).to_contain_text("home.md:3")
    edit({"home.md": FILLER + BOILER.replace("October", "May")})
    hits.first.click()
    expect(page.get_by_role("document", name="Note")).to_contain_text("no longer in this note")
    expect(cited).to_have_count(0)
    page.press("#query", "Enter")
    expect(hits.first).to_contain_text("serviced in May")
    expect(cited).to_contain_text("serviced in May")


def test_a_request_that_hangs_leaves_no_old_hits(page):
    expect((hits := search(page, "failover")).first).to_contain_text("redis.md")
    page.route("**/v1/recall", lambda r: "hang" in r.request.post_data or r.continue_())
    search(page, "hang")
    expect(page.locator(".results")).to_have_text("Searching…")
    expect(page.locator(".beside")).to_have_css("opacity", "0")
    search(page, "roll back")
    expect(hits.first).to_contain_text("deploy.md")


def test_a_half_typed_date_is_no_error(page):
    expect((hits := search(page, "failover")).first).to_contain_text("redis.md")
    page.get_by_label("Since").press_sequentially("2026-0")
    expect(page.locator(".results")).to_contain_text("once it is whole")
    expect(hits.first).to_contain_text("redis.md")
    expect(page.get_by_role("alert")).to_have_count(0)
    press(page, "Tab")
    expect(page.get_by_role("alert")).to_contain_text("2026-0")


def test_a_notice_names_the_vault_and_a_hit_its_update(page, served):
    def answer(route):
        body = route.fetch().json() | {"notices": ["Not all is ready. `cogvec index` ends that."]}
        body["hits"][0] |= {"updated_by": "later.md:3", "copies": ["copy.md:1"]}
        copies = [f"{name}.md:1" for name in "abcde"]
        body["hits"][1] |= {"copies": copies, "date": "2020-01-02", "until": "2999-03-04"}
        route.fulfill(json=body)

    page.route("**/v1/recall", answer)
    expect(search(page, "failover").first).to_contain_text("by later.md:3Also in copy.md:1")
    second = page.get_by_role("option").filter(has_text="Dated 2020-01-02")
    expect(second).to_contain_text("until 2999-03-04Also in a.md:1, b.md:1, c.md:1 and 2 more")
    expect(page.locator(".notice code")).to_have_text(f"cogvec index --vault '{served.root}'")


def test_an_error_names_the_vault_unless_it_is_about_another(page, served):
    for about, flag in [(served.root, f" --vault '{served.root}'"), ("/elsewhere", "")]:
        body = {"error": f"{about}/a.md is damaged. Run `cogvec index`."}
        page.route(
            "**/v1/recall", partial(lambda said, route: route.fulfill(status=400, json=said), body)
        )
        search(page, f"failover {len(flag)}")
        expect(page.locator(".failure code")).to_have_text(f"cogvec index{flag}")


def test_ctrl_c_while_the_index_loads_ends_the_server_cleanly(served, tmp_path):
    Server(served.root, Home.locate(tmp_path / "home"), served.project).close()


def test_the_page_carries_on_after_the_server_restarts(page, served):
    with served.stopped():
        hits = search(page, "failover")
        expect(page.locator("#outage")).to_contain_text("The server does not answer")
        expect(page.locator(".results")).to_contain_text("The server does not answer")
    expect(hits.first).to_contain_text("redis.md", timeout=90_000)
    expect(page.get_by_role("alert")).to_have_count(0)
