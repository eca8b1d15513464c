-- The columns that Rollcall reads of the tables that every Nacos has, and their data.
create table tenant_info (kp varchar(128), tenant_id varchar(128), tenant_name varchar(128), tenant_desc varchar(256));
insert into tenant_info values ('1', 'shop', '商店', null);

create table config_info (
  id bigint primary key, data_id varchar(255), group_id varchar(128), tenant_id varchar(128), content longtext, md5 varchar(32),
  type varchar(64), app_name varchar(128), c_desc varchar(256), c_use varchar(64), effect varchar(64), c_schema text,
  src_user text, src_ip varchar(50), gmt_modified datetime default '2024-03-04 05:06:07'
);
insert into config_info (id, data_id, group_id, tenant_id, content, md5, type, app_name, c_desc, c_use) values
  (1, 'app.yaml', 'DEFAULT_GROUP', 'shop', 'name: 商店 😀\r\n', 'stale', 'yaml', 'cart', 'the cart', 'test'),
  (2, 'APP.yaml', 'DEFAULT_GROUP', 'shop', 'another case', null, null, null, null, null),
  (3, 'twin', 'DEFAULT_GROUP', '', 'under blank', null, null, null, null, null),
  (4, 'twin', 'DEFAULT_GROUP', 'public', 'under public', null, null, null, null, null),
  (5, 'alike', 'DEFAULT_GROUP', '', 'same', null, null, null, null, null),
  (6, 'alike', 'DEFAULT_GROUP', 'public', 'same', null, null, null, null, null),
  (7, 'stray', 'DEFAULT_GROUP', 'never-created', 'found', null, null, null, null, null),
  (8, 'empty', 'DEFAULT_GROUP', '', ' ', null, null, null, null, null),
  (9, 'no/slash', 'DEFAULT_GROUP', '', 'x', null, null, null, null, null);

create table config_tags_relation (nid bigint primary key, id bigint, tag_name varchar(128), data_id varchar(255), group_id varchar(128), tenant_id varchar(128));
insert into config_tags_relation values
  (1, 99, 'left-over', 'app.yaml', 'DEFAULT_GROUP', 'shop'), (2, 1, 'a', 'app.yaml', 'DEFAULT_GROUP', 'shop'), (3, 1, 'b', 'app.yaml', 'DEFAULT_GROUP', 'shop');

create table his_config_info (
  nid bigint primary key, data_id varchar(255), group_id varchar(128), tenant_id varchar(128), op_type char(10), content longtext,
  src_user text, gmt_modified datetime, app_name varchar(128), src_ip varchar(50)
);
insert into his_config_info values
  (1, 'app.yaml', 'DEFAULT_GROUP', 'shop', 'I', 'one', 'ann', '2024-01-01 08:00:00', null, '127.0.0.1'),
  (2, 'app.yaml', 'DEFAULT_GROUP', 'shop', 'U', 'one', 'bob', '2024-01-02 08:00:00', null, '127.0.0.1'),
  (3, 'app.yaml', 'DEFAULT_GROUP', 'shop', 'U', 'two', 'cid', '2024-01-03 08:00:00', null, '127.0.0.1'),
  (4, 'gone', 'DEFAULT_GROUP', '', 'D', 'last words', 'ann', '2024-01-04 08:00:00', null, null),
  (9, 'alike', 'DEFAULT_GROUP', '', 'I', 'before the upgrade', 'ann', '2024-01-05 08:00:00', null, null),
  (10, 'alike', 'DEFAULT_GROUP', 'public', 'U', 'before the upgrade', 'ann', '2024-01-06 08:00:00', null, null);

create table users (username varchar(50), password varchar(500), enabled boolean);
create table roles (username varchar(50), role varchar(50));
insert into roles values ('nacos', 'ROLE_ADMIN'), ('cart', 'shoppers'), ('taken', 'ROLE_ADMIN'), ('deleted', 'shoppers');
create table permissions (role varchar(50), resource varchar(255), action varchar(8));
insert into permissions values ('shoppers', 'shop:*:*', 'r'), ('shoppers', ':*:*', 'w'), ('shoppers', 'public:*:*', 'w'), ('shoppers', '(a|b):*:*', 'r');
