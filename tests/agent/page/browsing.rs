//! The page in use.

use rustix::process::Signal;

use super::browser::{Browser, ENTER};
use super::{EVERY_VERB, HOSTILE, OPERATOR, add_operator, commit, hostile_job, limited, paste, set_viewers};
use crate::rig::*;

#[test]
#[ignore = "run by tests/real"]
fn a_plan_is_reached_and_its_command_copied_by_keyboard_with_hostile_text_all_around() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: approve");
    let browser = Browser::start();
    browser.open(&agent.url);
    browser.await_text("h1", "Everything is in sync");

    // It arrives once by an update of the open page, and once with a page that is loaded.
    let id = commit(&site, HOSTILE, &(limited(512) + &hostile_job()));
    agent.announce();
    browser.await_text("h1", "main needs approval");
    browser.await_text(".card .commits", HOSTILE);
    assert_eq!(browser.evaluate("document.title"), "main needs approval · noust-agent");
    assert_eq!(browser.evaluate("document.querySelectorAll('img, body script').length"), 0);
    browser.tab_to(".card a");
    browser.press(ENTER);
    browser.await_text(".change:last-of-type", HOSTILE);
    assert_eq!(browser.evaluate("document.querySelectorAll('img, body script').length"), 0);

    browser.await_text("#freshness", "Up to date");
    browser.tab_to(".advice button");
    browser.press(ENTER);
    browser.await_text(".advice button", "Copied");
    browser.devtools("Browser.grantPermissions", json!({ "permissions": ["clipboardReadWrite"] }));
    paste(browser.evaluate("navigator.clipboard.readText()").as_str().unwrap()).exits(0);
    agent.await_live(&id);
    browser.await_text("h1", "main is in sync");
    assert_eq!(browser.complaints(), [""; 0]);
}

#[test]
#[ignore = "run by tests/real"]
fn an_update_keeps_focus_scroll_selection_and_open_sections() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let applications = |numbers: std::ops::Range<u32>| {
        let entries: Vec<_> = numbers.map(|number| format!("{{domain: a{number:02}.test, {SITE}}}")).collect();
        format!("applications: [{}]", entries.join(", "))
    };
    site.repository.commit(&applications(1..30));
    site.configure("apply: approve");
    let agent = site.start();
    agent.await_waiting("approval");
    let browser = Browser::start();
    browser.resize(1280, 600);
    browser.open(&format!("{}/targets/main", agent.url));
    browser.tab_to("#more-changes summary");
    browser.press(ENTER);
    let read = "document.getElementById('changes-app.create%20a20.test').querySelector('h3')";
    browser.evaluate(&format!("{read}.scrollIntoView(), getSelection().selectAllChildren({read})"));
    let place = || {
        let top = format!("Math.round({read}.getBoundingClientRect().top / 4) | 0");
        browser.evaluate(&format!("[{top}, document.activeElement.parentNode.id, `${{getSelection()}}`]"))
    };
    let before = place();
    assert_eq!(browser.evaluate("document.querySelector('.replanned').checkVisibility()"), false);
    assert_eq!(before, json!([0, "more-changes", "a20.test New application"]));

    // Both add something above what is being read.
    agent.push(&applications(0..30));
    site.run("suspend").exits(0);
    browser.await_text("#plan h2", "30 changes");
    browser.await_text("main", "Suspended");
    assert_eq!(place(), before);
    browser.await_text("#approval", "The plan has changed while this page was open");

    let markup = "document.querySelector('main').innerHTML.replace(' open=\"\"', '')";
    let served = "fetch(location).then((answer) => answer.text()).then((html) => new DOMParser().parseFromString(html, 'text/html'))";
    let is_as_served = format!("{served}.then((page) => page.querySelector('main').innerHTML === {markup})");
    until(|| browser.evaluate(&is_as_served), |same| *same == true);
}

#[test]
#[ignore = "run by tests/real"]
fn it_says_when_it_has_lost_the_agent_and_when_it_has_it_back() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "");
    let browser = Browser::start();
    browser.open(&agent.url);
    browser.await_text("#freshness", "Up to date");

    // An agent that hangs takes connections, and never answers.
    agent.signal(Signal::STOP);
    browser.await_text("#lost", "Lost contact with the agent. If the agent has stopped");
    assert_eq!(browser.evaluate("document.title"), "Lost contact · noust-agent");
    agent.signal(Signal::CONT);
    browser.await_text("#freshness", "Up to date");
    assert_eq!(browser.evaluate("document.getElementById('lost').innerText"), "");

    drop(agent);
    browser.await_text("#lost", "Lost contact with the agent");
}

#[test]
#[ignore = "run by tests/real"]
fn a_wall_display_that_has_the_token_in_its_address_stays_current() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "");
    site.write("viewer", "for-the-wall");
    set_viewers(&site, "token: {from_file: viewer}");
    until(|| agent.client.get(&agent.url).send().unwrap().status(), |status| *status == 401);
    let browser = Browser::start();
    browser.open(&agent.url.replace("//", "//wall:for-the-wall@"));
    browser.await_text("h1", "Everything is in sync");
    agent.push(&limited(512));
    browser.await_text("h1", "main is behind git");

    site.write("viewer", "the-next-token");
    browser.await_text("#freshness", "Out of date");
}

#[test]
#[ignore = "run by tests/real"]
fn it_is_whole_without_javascript() {
    let server = Server::simulated();
    let site = Site::new(&server);
    site.repository.commit(&limited(512));
    site.configure("apply: approve");
    add_operator(&site, EVERY_VERB);
    let agent = site.start();
    agent.await_waiting("approval");
    let browser = Browser::start();
    browser.devtools("Emulation.setScriptExecutionDisabled", json!({ "value": true }));
    browser.open(&agent.url);
    browser.tab_to(".card a");
    browser.press(ENTER);
    browser.await_text(".command", "noust-agent approve main");
    browser.await_text("#plan", "512");
    browser.await_text("#freshness", "As of");
    assert_eq!(browser.evaluate("document.querySelector('.command button').checkVisibility()"), false);

    browser.sign_in(&agent, OPERATOR);
    browser.tab_to(".card .approve");
    browser.press(ENTER);
    browser.await_text("h1", "Approve the plan of main?");
    browser.tab_to("[name=reason]");
    browser.press(ENTER);
    browser.await_text("#receipt", "Approve the plan of main");
    agent.await_status(json!({ "live": true }));
}

#[test]
#[ignore = "run by tests/real"]
fn an_update_keeps_the_search_and_what_is_being_typed() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: approve");
    let browser = Browser::start();
    browser.open(&format!("{}/?q=no-such", agent.url));
    browser.type_into("#search", "-thing");
    agent.push(&limited(512));
    browser.await_text("h1", "main needs approval");
    browser.await_text("#nothing", "No target matches");
    let typed = browser.evaluate("[document.activeElement.id, document.activeElement.value]");
    assert_eq!(typed, json!(["search", "no-such-thing"]));
}

#[test]
#[ignore = "run by tests/real"]
fn it_tells_of_a_new_plan_across_an_invalid_commit_and_of_a_token_that_is_now_needed() {
    let server = Server::simulated();
    let site = Site::new(&server);
    let agent = site.settled(&greeting("hi"), "apply: approve");
    agent.push(&limited(512));
    let browser = Browser::start();
    browser.open(&format!("{}/targets/main", agent.url));
    browser.await_text("#approval", "Waiting for approval");
    agent.push("aplications: []");
    browser.await_text("main", "The manifest cannot be used");
    agent.push(&limited(64));
    browser.await_text("#approval", "The plan has changed while this page was open");

    site.write("viewer", "for-the-viewers");
    add_operator(&site, EVERY_VERB);
    set_viewers(&site, "token: {from_file: viewer}");
    browser.await_text("#lost", "A token is needed now: reload to sign in.");
    assert_eq!(browser.evaluate("document.title"), "Signed out · noust-agent");
}
