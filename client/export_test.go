package client

import "context"

// LosePushes has the server push nothing about a config until it is next compared.
func (c *Client) LosePushes(ctx context.Context, key Key) error {
	_, err := (&watch{client: c, key: key}).listen(ctx, false)
	return err
}
