# Ways to ask for an element. {} is its name. A form that is listed twice is twice as likely.
any: ["{}", "{}", "{}", "{}", "click {}", "click {}", "click on {}", "select {}", "choose {}", "pick {}", "open {}", "go to {}",
  "use {}", 'click "{}"', "click '{}'", "find {} and click it", "I want {}", "please select {}", "tap {}"]
button: ["{}", "press {}", "click {}", "hit {}", "{} button", "the {} button", "press the {} button", "click the {} button",
  "the button that says {}", "the button labelled {}", "continue with {}", "answer {}", "finish by pressing {}",
  "use the {} button in this window", "choose {} in the dialog", "go ahead with {}"]
link: ["{}", "open {}", "go to {}", "visit {}", "view {}", "see {}", "the {} link", "follow the {} link", "click the link {}",
  "open the {} page", "show the {}", "read about {}", "take me to {}", "navigate to {}"]
tab: ["{} tab", "the {} tab", "open the {} tab", "go to the {} tab", "switch to {}", "switch to the {} tab", "show {}",
  "show the {} view", "view the {}", "go to {}", "bring up the {} page", "change to the {} section"]
menu item: ["{}", "open {}", "choose {}", "select {}", "show {}", "see the {}", "open the {}", "view the {}", "open the {} menu",
  "choose {} from the menu", "the {} menu item", "pick {} in the menu", "the {} entry", "go to {}", "bring up {}"]
item: ["{}", "select {}", "select {}", "open {}", "choose {}", "pick {}", "go to {}", "use {}", "show {}", "the {} entry",
  "select the {} item", "choose {} from the list", "pick {} in the list", "highlight {}", "open the {} section",
  "switch to {}", "set it to {}", "the one called {}", "look at the {}", "select the row {}", "open the {} settings", "manage {}"]
checkbox off: ["check {}", "tick {}", "enable {}", "turn on {}", "select {}", "toggle {}", "the {} checkbox", "check the {} box",
  "tick the box for {}", "activate the {} option", "mark {}", "{}"]
checkbox on: ["uncheck {}", "untick {}", "disable {}", "turn off {}", "toggle {}", "the {} checkbox", "clear the {} box",
  "deselect {}", "switch off the {} option", "{}"]
switch off: ["turn on {}", "enable {}", "switch on {}", "toggle {}", "the {} switch", "turn {} on", "activate {}", "the toggle for {}"]
switch on: ["turn off {}", "disable {}", "switch off {}", "toggle {}", "the {} switch", "turn {} off", "flip the {} toggle"]
radio: ["select {}", "choose {}", "pick {}", "use {}", "switch to {}", "the {} option", "choose the {} option", "the {} radio button",
  "set it to {}", "go with {}", "change the choice to {}"]
dropdown: ["open the {} dropdown", "change the {}", "choose the {}", "select a {}", "pick another {}", "the {} list",
  "set the {}", "expand the {} selector", "change the {} from {value}", "the {} drop-down, now {value}"]
dropdown value: ["open the {} dropdown", "the dropdown that shows {}", "change {} to something else", "change the choice from {}",
  "the list set to {}", "expand {}", "{}", "click {}", "the {} combo box"]
field: ["the {} field", "click the {} field", "enter the {}", "type the {}", "type in the {} box", "fill in the {}", "focus the {} input",
  "edit the {}", "set the {}", "change the {}", "the text box for {}", "enter a new {}", "put the cursor in {}"]
field value: ["the field that shows {}", "edit {}", "click the box with {}", "the {} field", "type in the {} box", "{}",
  "change the text {}", "click into {}"]
slider: ["the {} slider", "adjust the {}", "change the {}", "drag the {} slider", "set the {} level"]
icon: ["{}", "{}", "{} icon", "the {} icon", "click the {} icon", "{} button", "the {} button", "press the {} button", "click {}",
  "press {}", "the {} symbol"]
function: ["{}", "{}", "{}", "{}", "{}", "{}", "{}", "{}", "I want to {}", "please {}", "click to {}", "the button to {}", "{} now"]
placed: ["the {} {noun} {position}", "the {} {noun} {position}", "click the {} {noun} {position}", "click {} {position}",
  "{} {position}", "select the {} {noun} {position}"]
placed function: ["{} with the {noun} {position}", "{}, using the button {position}", "the {noun} to {} {position}"]

# Only for the widgets, whose words are random anyway.
invented:
  any: ["{} to {verb} the {noun}", "{} for this {noun}", "{} in the {adjective} {noun}", "to {verb} my {noun}, click {}"]
  button: ["{verb} the {noun} with {}", "{verb} it by pressing {}", "{} the {adjective} {noun}", "press {} and {verb} the {noun}"]
  link: ["see the {noun}'s {}", "open the {} of the {noun}", "{verb} the {}", "go to the {adjective} {}"]
  tab: ["show the {noun}'s {}", "{verb} the {}", "open the {} {noun}"]
  menu item: ["see the {noun}'s {}", "{verb} the {}", "{} of the {noun}", "make the {noun} {}", "choose {} as the {noun}"]
  item: ["select the {} {noun}", "use the {} {noun}", "pick the {noun} {}", "set the {noun} to {}", "choose {} as the {noun}",
    "{verb} the {}", "{verb} {}", "change the {noun} to {}"]
  radio: ["use the {} {noun}", "set the {noun} to {}", "{verb} with {}", "choose {} as the {noun}"]
  checkbox: ["toggle the {} {noun}", "{verb} the {noun} with {}"]
  field: ["enter the {noun}'s {}", "type a {adjective} {}", "give the {noun} a {}"]
  dropdown: ["change the {noun}'s {}", "pick a {adjective} {}"]

nouns: {button: button, link: link, tab: tab, menu item: menu item, item: item, checkbox: checkbox, radio: option,
  switch: switch, dropdown: dropdown, field: field, slider: slider}
articles: [the, the, the, the, this, a, my, the current, the selected]
objects: [it, this, the item, the selection, the changes, the file, this entry, the current one, the selected item, the document,
  the dialog, this page, everything, the list]
prepositions: [as, to, from, in, with, by, for, at, into, "on"]
no article: [in, "on", as, a, an, the, all, this, my, your, up, down, out, "off", now, more, again, and, "&", me, later, anyway, back]
synonyms:
  add: [create, insert, make]
  apply: [confirm, commit]
  cancel: [abort, dismiss, back out of]
  change: [modify, edit, alter]
  choose: [pick, select]
  clear: [empty, erase, wipe]
  close: [dismiss, shut, leave]
  configure: [set up, adjust]
  create: [make, add, start]
  delete: [remove, erase, get rid of]
  disable: [turn off, deactivate]
  download: [fetch, get]
  edit: [change, modify]
  enable: [turn on, activate]
  exit: [quit, leave]
  find: [search for, look for]
  finish: [complete, end]
  hide: [collapse, conceal]
  insert: [add, put in]
  install: [set up]
  manage: [organize, administer]
  modify: [change, edit]
  new: [create new, start a new, make new, add new]
  open: [load, show, view]
  quit: [exit, leave]
  refresh: [reload, update]
  reload: [refresh]
  remove: [delete, drop, take out]
  reset: [restore, revert]
  restart: [reboot, relaunch]
  run: [execute, start, launch]
  save: [store, keep]
  search: [find, look through]
  select: [choose, pick]
  send: [submit]
  set: [choose, define]
  show: [display, view, see, reveal]
  start: [begin, launch]
  stop: [halt, end]
  update: [refresh, upgrade]
  view: [see, show, look at]
