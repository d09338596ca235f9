// Makes elements. Text goes into the page only as text nodes, so nothing in a note can become markup.
"use strict";

const element = (id) => document.getElementById(id);

function make(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className });
  made.append(...children);
  return made;
}

// Appends a list of any length, which could be too long to pass as arguments.
function fill(parent, children) {
  for (const child of children) parent.append(child);
  return parent;
}

function button(className, onclick, ...children) {
  return Object.assign(make("button", className, ...children), { onclick });
}

// Returns the text with what `pattern` finds in it marked. The pattern must have one group, around all of it.
function marked(text, pattern) {
  const parts = pattern ? text.split(pattern) : [text];
  return fill(new DocumentFragment(), parts.map((part, index) => (index % 2 ? make("mark", "", part) : part)));
}

// Returns the text with the parts between two `codeMark`s set as code.
function withCode(text, codeMark, pattern) {
  const parts = text.split(codeMark).map((part) => marked(part, pattern));
  return fill(new DocumentFragment(), parts.map((part, index) => (index % 2 ? make("code", "", part) : part)));
}

// Fills the {fields} of one of the page's `words`.
const filled = (word, values) => word.replace(/\{(\w+)\}/g, (_, name) => values[name].toLocaleString());
