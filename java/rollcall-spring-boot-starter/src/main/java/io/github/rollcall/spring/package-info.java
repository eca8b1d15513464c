/** The starter. Each part has a package, an auto-configuration and a switch of its own. */
package io.github.rollcall.spring;
