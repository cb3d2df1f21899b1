import re

import pytest
from page_rig import go_to, press
from playwright.sync_api import expect
from testkit import checked, cli_json

RULE = "Fires when a release goes out: {}\n"


@pytest.fixture
def clusters(page, edit):
    go_to(page, "Map")
    return page.get_by_role("listbox", name="Clusters").get_by_role("option")


def test_a_double_click_rejects_one_candidate_and_that_can_be_undone(page, served, clusters):
    expect(clusters.nth(1)).to_be_visible()
    names, home = clusters.all_text_contents(), {"COGVEC_HOME": str(served.home.folder)}
    clusters.first.click()
    reject = page.get_by_role("button", name="Reject", exact=True).bounding_box()
    spot = reject["x"] + 9, reject["y"] + 9
    page.mouse.click(*spot)
    expect(clusters).to_have_text(names[1:])
    page.mouse.dblclick(*spot)  # however late the second click is
    page.reload()
    expect(clusters).to_have_text(names[1:])
    page.get_by_role("button", name="Undo").dblclick()
    expect(clusters).to_have_text(names)
    expect(clusters.first).to_have_attribute("aria-selected", "true")

    page.get_by_role("button", name="Reject", exact=True).dblclick()
    expect(clusters).to_have_text(names[1:])
    assert cli_json("schema", "reject", "--undo", "--vault", served.root, **home)["restored"]
    checked("schema", "reject", "--undo", "--vault", served.root, code=1, **home)
    page.reload()
    expect(clusters).to_have_text(names)


def test_a_typed_rule_survives_the_background_another_cluster_and_a_reload(page, clusters):
    clusters.first.click()
    (rule := page.get_by_label("Rule")).fill("keep it short")
    page.locator(".plot svg").click(position={"x": 3, "y": 3})
    expect(rule).to_have_value("keep it short")
    clusters.nth(1).click()
    expect(rule).to_have_value("")
    clusters.first.click()
    page.reload()
    expect(rule).to_have_value("keep it short")
    page.get_by_role("button", name="Discard changes").click()
    expect(rule).to_have_value("")


def test_a_schema_in_a_subfolder_follows_its_file_and_never_overwrites_it(
    page, served, edit, clusters
):
    path, rule = "schemas/ops/releases.md", page.get_by_label("Rule")
    edit({path: RULE.format("tag it"), "schemas/torn.md": "---\nstatus: maybe\n---\nText.\n"})
    expect(page.locator("aside .notice")).to_contain_text("schemas/torn.mdIts status is 'maybe'")
    clusters.filter(has_text="ops/releases").click()
    expect(rule).to_have_value("tag it")
    edit({path: RULE.format("sign it")})
    expect(rule).to_have_value("sign it")

    rule.fill("announce it")
    edit({path: RULE.format("test it")})
    (save := page.get_by_role("button", name="Save rule")).click()
    expect(page.get_by_role("alert")).to_contain_text(re.compile("Not saved.*test it"))
    expect(rule).to_have_value("announce it")
    assert (served.root / path).read_text() == RULE.format("test it")
    save.click()
    expect(page.locator("footer")).to_contain_text("Saved the rule")
    assert (served.root / path).read_text().startswith(RULE.format("announce it"))

    page.get_by_label("Fires when").fill("when")
    save.click()
    expect(page.get_by_role("alert")).to_contain_text("needs both a trigger and a rule")
    expect(page.get_by_role("alert")).not_to_contain_text("--")


def test_candidates_are_read_confirmed_and_given_a_rule(page, served, clusters):
    detail = page.locator(".detail")
    bread, knee = (clusters.filter(has_text=re.compile(w)) for w in ("sourdough|loaf", "knee"))
    bread.click()
    expect(detail).to_contain_text("the starter was weak")
    expect(page.locator(".plot circle.grouped:not(.faded)")).to_have_count(4)

    knee.click()
    detail.get_by_label("Name").fill("../outside")
    detail.get_by_role("button", name="Confirm").click()
    expect(detail.get_by_role("alert")).to_contain_text("is not a valid schema name")
    detail.get_by_label("Name").fill("knee-care")
    press(page, "Enter")
    expect(knee).to_contain_text("draft")
    file = served.root / "schemas/knee-care.md"
    assert "knee/0" in file.read_text()

    expect(detail.get_by_role("button", name="Save rule")).to_be_visible()
    press(page, "Enter")
    page.keyboard.type("a run is planned")
    press(page, "Tab", "Tab", "Enter")
    expect(detail.get_by_role("alert")).to_contain_text("Say both")
    detail.get_by_label("Rule").fill("keep strides short")
    detail.get_by_role("button", name="Save rule").click()
    expect(knee).to_contain_text("active")
    assert "Fires when a run is planned: keep strides short" in file.read_text()

    page.reload()
    expect(detail.get_by_label("Rule")).to_have_value("keep strides short")


def test_a_rejection_elsewhere_shows_by_itself_and_leaves_what_was_typed(page, served, clusters):
    expect(clusters.nth(1)).to_be_visible()
    names, home = clusters.all_text_contents(), {"COGVEC_HOME": str(served.home.folder)}
    clusters.first.click()
    (rule := page.get_by_label("Rule")).fill("keep it short")
    rule.blur()
    chosen = page.url.rpartition("cluster=")[2]
    checked("schema", "reject", chosen, "--vault", served.root, **home)
    expect(clusters).to_have_text(names[1:])
    expect(page.locator(".canvas footer")).to_contain_text("no longer listed")
    expect(rule).to_have_value("keep it short")
    checked("schema", "reject", "--undo", "--vault", served.root, **home)
    expect(clusters).to_have_text(names)
