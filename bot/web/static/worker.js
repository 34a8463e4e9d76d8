// Its one job: a click on a notification brings the inbox forward.

const inbox = new URL("..", location).href;

async function openInbox() {
  const tabs = await clients.matchAll({ type: "window", includeUncontrolled: true });
  const tab = tabs.find(({ url }) => url.startsWith(inbox));
  await (tab ? tab.focus() : clients.openWindow(inbox));
}

addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(openInbox());
});
