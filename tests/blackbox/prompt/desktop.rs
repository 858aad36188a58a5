//! With dunst, on a screen and a session bus of the test's own.

use super::{RUN, recorded, world};
use crate::offline::offline_after;
use crate::world::{World, run};

/// dunst offers a notification's buttons through a menu program. This one notes them, and picks one.
const MENU: &str = "#!/bin/sh\ntee ~/buttons | grep -F \"$(cat ~/choice)\"\n";
const START: &str = r#"set -e; chmod +x ~/menu
    printf '[global]\ndmenu = %s\nmarkup = full\n' ~/menu >~/dunstrc
    dunst -conf ~/dunstrc -print >~/shown 2>/dev/null &
    until dbus-send --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus.GetNameOwner string:org.freedesktop.Notifications &>/dev/null
    do sleep .05; done
    showing() { until [ "$(dunstctl count displayed)" = "$1" ]; do sleep .05; done; }
    press() { showing 1; echo "$1" >~/choice; dunstctl context; }
"#;

fn on_a_desktop(world: &World, script: &str) -> String {
    world.write("~/menu", MENU);
    let mut command = offline_after(world, "mount -t tmpfs none /tmp");
    command.args(["xvfb-run", "dbus-run-session", "bash", "-c"]);
    run(command.arg(format!("{START}{script}"))).ok()
}

#[test]
fn a_notification_asks_and_its_buttons_answer() {
    let world = world();
    world.write(r"~/docs/<b>x\n&", "odd\n");
    let script = format!(
        r#"{RUN} sh -c 'cat ~/docs/a; cat ~/docs/a' & press 'This session'; wait $!; showing 0
        {RUN} cat ~/docs/b & press '#No'; wait $! || echo refused; showing 0
        {RUN} cat ~/top & showing 1; dunstctl close; wait $! || echo refused
        {RUN} cat ~/docs/'<b>x\n&' & press Once; wait $!"#
    );
    let output = on_a_desktop(&world, &script);
    assert_eq!(output, "in docs/a\nin docs/a\nrefused\nrefused\nodd\n");
    for button in ["#No ", "#Once ", "#This session ", "#Always "] {
        assert!(world.read("~/buttons").contains(button));
    }
    let shown = world.read("~/shown");
    for text in [
        "/usr/bin/cat",
        "wants to read",
        "/docs/a\n",
        r"/docs/&lt;b&gt;x\n&amp;",
    ] {
        assert!(shown.contains(text), "{shown}");
    }
    let recorded = recorded(&world);
    assert_eq!(recorded[1], "read docs/a answer: session (notification)");
    assert_eq!(recorded[5], "read top answer: no (notification)");
}

#[test]
fn a_notification_goes_when_its_question_does_and_none_can_be_pressed_from_inside() {
    let world = world();
    let script = format!(
        r#"{RUN} cat ~/docs/a & showing 1; kill $!; wait $! || showing 0
        {RUN} cat ~/docs/a & showing 1; kill -9 $!; wait $! || showing 0
        {RUN} cat ~/docs/a & asking=$!; showing 1; echo Once >~/choice
        {RUN} env DISPLAY=$DISPLAY DBUS_SESSION_BUS_ADDRESS=$DBUS_SESSION_BUS_ADDRESS \
            sh -c 'dunstctl context || echo no bus; xdotool click 1 || echo no screen' 2>/dev/null | grep '^no '
        xdotool getmouselocation >/dev/null; press Once; wait $asking"#
    );
    assert_eq!(
        on_a_desktop(&world, &script),
        "no bus\nno screen\nin docs/a\n"
    );
}
