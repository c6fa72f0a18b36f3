// Package deploy tests what users install: the image, the alerts and the dashboard.
package deploy
