//! A page in Chromium, opened from a file and worked with real input, through the DevTools protocol over a pipe.

use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::MetadataExt;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{Receiver, channel};
use std::time::{Duration, Instant};

use serde_json::{Value, json};
use shoal_explorer::Explorer;

/// Only a failure waits this long.
const PATIENCE: Duration = Duration::from_secs(60);
const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --disable-smooth-scrolling --window-size=1600,900 --remote-debugging-pipe";

pub(crate) const CONTROL: u32 = 2;
pub(crate) const SHIFT: u32 = 8;

pub(crate) type Point = [f64; 2];

pub(crate) struct Tab {
    browser: Child,
    messages: Receiver<Value>,
    session: Option<Value>,
    calls: u64,
    url: String,
    _folder: tempfile::TempDir,
}

impl Tab {
    pub(crate) fn open(explorer: &Explorer) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let page = folder.path().join("page.html");
        std::fs::write(&page, explorer.page()).unwrap();
        let is_root = page.metadata().unwrap().uid() == 0;
        // Chromium reads commands from descriptor 3, and answers on 4.
        let mut browser = Command::new("sh")
            .args(["-c", "exec chromium \"$@\" 3<&0 4>&1 </dev/null >/dev/null 2>&1", "sh"])
            .args(FLAGS.split_whitespace().chain(is_root.then_some("--no-sandbox")))
            .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
            .arg("about:blank")
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let (sender, messages) = channel();
        let answers = BufReader::new(browser.stdout.take().unwrap()).split(0).map_while(Result::ok);
        std::thread::spawn(move || {
            answers.filter_map(|bytes| serde_json::from_slice(&bytes).ok()).try_for_each(|each| sender.send(each))
        });

        let url = format!("file://{}", page.display());
        let mut tab = Self { browser, messages, session: None, calls: 0, url, _folder: folder };
        let target = tab.call("Target.createTarget", json!({ "url": "about:blank" }))["targetId"].take();
        let mut attached = tab.call("Target.attachToTarget", json!({ "targetId": target, "flatten": true }));
        tab.session = Some(attached["sessionId"].take());
        tab.call("Page.enable", json!({}));
        tab.call("Runtime.enable", json!({}));
        tab.call("Emulation.setFocusEmulationEnabled", json!({ "enabled": true }));
        tab.call("Page.addScriptToEvaluateOnNewDocument", json!({ "source": include_str!("probes.js") }));
        tab.load("Page.navigate", json!({ "url": tab.url }));
        tab
    }

    fn call(&mut self, method: &str, params: Value) -> Value {
        let mut answer = self.exchange(method, params);
        assert!(answer["error"].is_null(), "{method}: {answer}");
        answer["result"].take()
    }

    /// An exception in the page fails the test.
    fn exchange(&mut self, method: &str, params: Value) -> Value {
        self.calls += 1;
        let mut command = json!({ "id": self.calls, "method": method, "params": params });
        if let Some(session) = &self.session {
            command["sessionId"] = session.clone();
        }
        let sent = self.browser.stdin.as_mut().unwrap().write_all(format!("{command}\0").as_bytes());
        sent.expect("`chromium` is on the path, and runs");
        loop {
            let message = self.messages.recv_timeout(PATIENCE).expect("`chromium` is on the path, and answers");
            assert!(message["method"] != "Runtime.exceptionThrown", "{message}");
            if message["id"] == self.calls {
                return message;
            }
        }
    }

    pub(crate) fn evaluate(&mut self, expression: &str) -> Value {
        let params = json!({ "expression": expression, "returnByValue": true, "awaitPromise": true });
        let mut result = self.call("Runtime.evaluate", params);
        assert!(result["exceptionDetails"].is_null(), "{expression}: {result}");
        result["result"]["value"].take()
    }

    /// Asks until the answer passes `test`. While a page is loading there may be none.
    #[track_caller]
    fn wait_for(&mut self, expression: &str, wanted: &str, test: impl Fn(&Value) -> bool) -> Value {
        let start = Instant::now();
        loop {
            let mut answer =
                self.exchange("Runtime.evaluate", json!({ "expression": expression, "returnByValue": true }));
            let value = answer["result"]["result"]["value"].take();
            if test(&value) {
                return value;
            }
            assert!(start.elapsed() < PATIENCE, "{expression} gives {value}, not {wanted}");
            std::thread::sleep(Duration::from_millis(30));
        }
    }

    #[track_caller]
    pub(crate) fn until(&mut self, condition: &str) {
        self.wait_for(condition, "true", |value| value == true);
    }

    /// The elements must be as many as `texts`, and hold them.
    #[track_caller]
    pub(crate) fn see(&mut self, selector: &str, texts: &[&str]) {
        let holds = |(found, text): (&Value, &&str)| found.as_str().is_some_and(|found| found.contains(text));
        self.wait_for(&format!("texts({selector:?})"), &format!("{texts:?}"), |value| {
            value.as_array().is_some_and(|found| found.len() == texts.len() && found.iter().zip(texts).all(holds))
        });
    }

    fn load(&mut self, method: &str, params: Value) {
        self.evaluate("window.isStale = true");
        self.call(method, params);
        self.until("!window.isStale && document.body.ariaBusy === 'false'");
    }

    pub(crate) fn reload(&mut self) {
        self.load("Page.reload", json!({}));
    }

    /// Changes what follows `#` in the address bar.
    pub(crate) fn enter_address(&mut self, fragment: &str) {
        self.call("Page.navigate", json!({ "url": format!("{}#{fragment}", self.url) }));
    }

    /// The browser's Back button for -1, and Forward for 1.
    pub(crate) fn travel(&mut self, by: i64) {
        let history = self.call("Page.getNavigationHistory", json!({}));
        let entry = &history["entries"][(history["currentIndex"].as_i64().unwrap() + by) as usize];
        self.call("Page.navigateToHistoryEntry", json!({ "entryId": entry["id"] }));
        self.until(&format!("location.href === {}", entry["url"]));
    }

    /// The middle of `text`, in the first such element that holds it.
    #[track_caller]
    pub(crate) fn middle_of(&mut self, selector: &str, text: &str) -> Point {
        self.point(selector, text, false)
    }

    #[track_caller]
    pub(crate) fn start_of(&mut self, selector: &str, text: &str) -> Point {
        self.point(selector, text, true)
    }

    #[track_caller]
    fn point(&mut self, selector: &str, text: &str, is_start: bool) -> Point {
        let found = self.wait_for(&format!("pointAt({selector:?}, {text:?}, {is_start})"), "a point", Value::is_array);
        serde_json::from_value(found).unwrap()
    }

    /// `kind` is `Moved`, `Pressed` or `Released`.
    fn mouse(&mut self, kind: &str, [x, y]: Point, is_down: bool, modifiers: u32) {
        let button = if is_down || kind == "Released" { "left" } else { "none" };
        let event = json!({
            "type": format!("mouse{kind}"), "x": x, "y": y, "modifiers": modifiers,
            "button": button, "buttons": u8::from(is_down), "clickCount": u8::from(kind != "Moved"),
        });
        self.call("Input.dispatchMouseEvent", event);
    }

    pub(crate) fn hover(&mut self, point: Point) {
        self.mouse("Moved", point, false, 0);
    }

    #[track_caller]
    pub(crate) fn click(&mut self, selector: &str, text: &str) {
        let point = self.middle_of(selector, text);
        self.click_at(point, 0);
    }

    pub(crate) fn click_at(&mut self, point: Point, modifiers: u32) {
        self.hover(point);
        self.mouse("Pressed", point, true, modifiers);
        self.mouse("Released", point, false, modifiers);
    }

    pub(crate) fn drag(&mut self, from: Point, to: Point) {
        self.hover(from);
        self.mouse("Pressed", from, true, 0);
        for share in [0.25, 0.5, 0.75, 1.0] {
            self.mouse("Moved", [0, 1].map(|axis| from[axis] + share * (to[axis] - from[axis])), true, 0);
        }
        self.mouse("Released", to, false, 0);
    }

    pub(crate) fn wheel(&mut self, [x, y]: Point, down: f64, modifiers: u32) {
        let event =
            json!({ "type": "mouseWheel", "x": x, "y": y, "deltaX": 0, "deltaY": down, "modifiers": modifiers });
        self.call("Input.dispatchMouseEvent", event);
        self.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))");
    }

    pub(crate) fn press(&mut self, key: &str) {
        self.hold(key, 1);
    }

    /// Keeps a key down until it has come so many times.
    pub(crate) fn hold(&mut self, key: &str, times: usize) {
        let text = if key.len() == 1 { key } else { "" };
        for time in 0..times {
            let event = json!({ "type": "keyDown", "key": key, "text": text, "autoRepeat": time > 0 });
            self.call("Input.dispatchKeyEvent", event);
        }
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyUp", "key": key }));
    }

    pub(crate) fn type_text(&mut self, text: &str) {
        text.chars().for_each(|key| self.press(&key.to_string()));
    }

    /// Presses a letter with Control. The browser, not the page, binds it to `command`.
    pub(crate) fn shortcut(&mut self, key: &str, command: &str) {
        let event = json!({ "type": "keyDown", "key": key, "modifiers": CONTROL, "commands": [command] });
        self.call("Input.dispatchKeyEvent", event);
        self.call("Input.dispatchKeyEvent", json!({ "type": "keyUp", "key": key }));
    }

    /// What arrives when the selection is copied, and pasted elsewhere.
    pub(crate) fn copy_and_paste(&mut self) -> String {
        self.shortcut("c", "copy");
        self.evaluate("openScratch()");
        self.shortcut("v", "paste");
        let pasted = self.wait_for("scratch.value", "some text", |value| value != "");
        self.evaluate("scratch.remove()");
        pasted.as_str().unwrap().to_owned()
    }
}

impl Drop for Tab {
    /// Chromium ends, with all its processes, once its pipe is closed.
    fn drop(&mut self) {
        drop(self.browser.stdin.take());
        while self.messages.recv_timeout(PATIENCE).is_ok() {}
        _ = self.browser.kill();
        _ = self.browser.wait();
    }
}
